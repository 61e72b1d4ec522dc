include: _scifact_yaml
task: scifact_fv
dataset_kwargs: {setting: given}
