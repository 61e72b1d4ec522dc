include: _fever_symmetric_yaml
task: fever_symmetric_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
