include: _scifact_yaml
task: scifact_fv_open_mc
dataset_kwargs: {setting: open}
output_type: multiple_choice
