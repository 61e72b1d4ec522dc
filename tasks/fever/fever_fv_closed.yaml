include: _fever_yaml
task: fever_fv_closed
dataset_kwargs: {setting: closed}
