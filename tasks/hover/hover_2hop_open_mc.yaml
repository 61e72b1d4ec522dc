include: _hover_yaml
task: hover_2hop_open_mc
dataset_name: hover_2hop
dataset_kwargs: {setting: open}
output_type: multiple_choice
