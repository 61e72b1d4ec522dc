include: _fever_symmetric_yaml
task: fever_symmetric_fv_closed
dataset_kwargs: {setting: closed}
