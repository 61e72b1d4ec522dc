include: _hover_yaml
task: hover_2hop_mc
dataset_name: hover_2hop
dataset_kwargs: {setting: given}
output_type: multiple_choice
