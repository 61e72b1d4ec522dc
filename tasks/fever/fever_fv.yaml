include: _fever_yaml
task: fever_fv
dataset_kwargs: {setting: given}
