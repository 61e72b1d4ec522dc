include: _hover_yaml
task: hover_2hop_closed_mc
dataset_name: hover_2hop
dataset_kwargs: {setting: closed}
output_type: multiple_choice
