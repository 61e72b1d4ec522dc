include: _ragtruth_yaml
task: ragtruth_fv_closed
dataset_kwargs: {setting: closed}
