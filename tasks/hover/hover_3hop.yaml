include: _hover_yaml
task: hover_3hop
dataset_name: hover_3hop
dataset_kwargs: {setting: given}
