include: _sample_yaml
task: fv_sample
dataset_kwargs: {setting: given}
