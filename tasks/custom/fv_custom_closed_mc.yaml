include: _custom_yaml
task: fv_custom_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
