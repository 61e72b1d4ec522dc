include: _custom_yaml
task: fv_custom
dataset_kwargs: {setting: given}
