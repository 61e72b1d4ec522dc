include: _hover_yaml
task: hover_fv_open_mc
dataset_kwargs: {setting: open}
output_type: multiple_choice
