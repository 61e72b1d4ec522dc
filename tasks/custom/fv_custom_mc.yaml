include: _custom_yaml
task: fv_custom_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
