include: _fever_yaml
task: fever_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
