include: _hover_yaml
task: hover_fv
dataset_kwargs: {setting: given}
