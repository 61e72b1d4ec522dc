include: _sample_yaml
task: fv_sample_closed
dataset_kwargs: {setting: closed}
