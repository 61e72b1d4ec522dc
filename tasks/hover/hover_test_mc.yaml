include: _hover_yaml
task: hover_test_mc
dataset_kwargs: {setting: test}
output_type: multiple_choice
