include: _fever_yaml
task: fever_fv_test_mc
dataset_kwargs: {setting: test}
output_type: multiple_choice
