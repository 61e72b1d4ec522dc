include: _hover_yaml
task: hover_fv_closed
dataset_kwargs: {setting: closed}
