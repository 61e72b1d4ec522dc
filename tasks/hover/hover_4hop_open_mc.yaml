include: _hover_yaml
task: hover_4hop_open_mc
dataset_name: hover_4hop
dataset_kwargs: {setting: open}
output_type: multiple_choice
