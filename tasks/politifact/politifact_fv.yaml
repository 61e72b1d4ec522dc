include: _politifact_yaml
task: politifact_fv
dataset_kwargs: {setting: given}
