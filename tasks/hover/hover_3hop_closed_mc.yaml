include: _hover_yaml
task: hover_3hop_closed_mc
dataset_name: hover_3hop
dataset_kwargs: {setting: closed}
output_type: multiple_choice
