include: _hover_yaml
task: hover_2hop_closed
dataset_name: hover_2hop
dataset_kwargs: {setting: closed}
