include: _hover_yaml
task: hover_fv_open
dataset_kwargs: {setting: open}
