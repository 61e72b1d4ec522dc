include: _scifact_yaml
task: scifact_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
