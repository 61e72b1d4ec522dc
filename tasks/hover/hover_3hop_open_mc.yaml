include: _hover_yaml
task: hover_3hop_open_mc
dataset_name: hover_3hop
dataset_kwargs: {setting: open}
output_type: multiple_choice
