include: _hover_yaml
task: hover_test
dataset_kwargs: {setting: test}
