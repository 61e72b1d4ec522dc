include: _custom_yaml
task: fv_custom_open_mc
dataset_kwargs: {setting: open}
output_type: multiple_choice
