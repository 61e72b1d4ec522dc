include: _hover_yaml
task: hover_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
