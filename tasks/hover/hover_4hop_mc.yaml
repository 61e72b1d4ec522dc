include: _hover_yaml
task: hover_4hop_mc
dataset_name: hover_4hop
dataset_kwargs: {setting: given}
output_type: multiple_choice
