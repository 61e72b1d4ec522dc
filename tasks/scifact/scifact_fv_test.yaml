include: _scifact_yaml
task: scifact_fv_test
dataset_kwargs: {setting: test}
