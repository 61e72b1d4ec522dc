include: _hover_yaml
task: hover_2hop
dataset_name: hover_2hop
dataset_kwargs: {setting: given}
