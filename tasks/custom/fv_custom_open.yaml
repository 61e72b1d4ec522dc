include: _custom_yaml
task: fv_custom_open
dataset_kwargs: {setting: open}
