include: _hover_yaml
task: hover_3hop_mc
dataset_name: hover_3hop
dataset_kwargs: {setting: given}
output_type: multiple_choice
