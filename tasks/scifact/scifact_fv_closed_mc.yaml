include: _scifact_yaml
task: scifact_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
