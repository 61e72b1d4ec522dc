include: _fever_yaml
task: fever_fv_open_mc
dataset_kwargs: {setting: open}
output_type: multiple_choice
