include: _politifact_yaml
task: politifact_fv_closed
dataset_kwargs: {setting: closed}
