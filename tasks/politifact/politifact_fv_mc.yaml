include: _politifact_yaml
task: politifact_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
