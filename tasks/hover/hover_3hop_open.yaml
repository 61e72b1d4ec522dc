include: _hover_yaml
task: hover_3hop_open
dataset_name: hover_3hop
dataset_kwargs: {setting: open}
