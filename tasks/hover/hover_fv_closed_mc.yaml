include: _hover_yaml
task: hover_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
