include: _scifact_yaml
task: scifact_fv_open
dataset_kwargs: {setting: open}
