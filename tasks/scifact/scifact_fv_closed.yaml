include: _scifact_yaml
task: scifact_fv_closed
dataset_kwargs: {setting: closed}
