include: _hover_yaml
task: hover_4hop
dataset_name: hover_4hop
dataset_kwargs: {setting: given}
