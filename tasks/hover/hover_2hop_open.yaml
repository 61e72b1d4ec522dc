include: _hover_yaml
task: hover_2hop_open
dataset_name: hover_2hop
dataset_kwargs: {setting: open}
