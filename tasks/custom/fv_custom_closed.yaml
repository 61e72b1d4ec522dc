include: _custom_yaml
task: fv_custom_closed
dataset_kwargs: {setting: closed}
