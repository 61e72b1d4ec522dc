include: _ragtruth_yaml
task: ragtruth_fv
dataset_kwargs: {setting: given}
