include: _fever_yaml
task: fever_fv_open
dataset_kwargs: {setting: open}
