include: _scifact_yaml
task: scifact_fv_test_mc
dataset_kwargs: {setting: test}
output_type: multiple_choice
