include: _fever_symmetric_yaml
task: fever_symmetric_fv
dataset_kwargs: {setting: given}
