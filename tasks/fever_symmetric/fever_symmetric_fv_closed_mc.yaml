include: _fever_symmetric_yaml
task: fever_symmetric_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
