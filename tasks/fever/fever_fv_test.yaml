include: _fever_yaml
task: fever_fv_test
dataset_kwargs: {setting: test}
