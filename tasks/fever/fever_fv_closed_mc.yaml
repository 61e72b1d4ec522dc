include: _fever_yaml
task: fever_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
