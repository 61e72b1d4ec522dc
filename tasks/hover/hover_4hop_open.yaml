include: _hover_yaml
task: hover_4hop_open
dataset_name: hover_4hop
dataset_kwargs: {setting: open}
