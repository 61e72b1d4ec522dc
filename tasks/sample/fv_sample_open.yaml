include: _sample_yaml
task: fv_sample_open
dataset_kwargs: {setting: open}
