include: _politifact_yaml
task: politifact_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
