include: _hover_yaml
task: hover_4hop_closed_mc
dataset_name: hover_4hop
dataset_kwargs: {setting: closed}
output_type: multiple_choice
