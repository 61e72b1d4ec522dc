include: _vitaminc_yaml
task: vitaminc_fv
dataset_kwargs: {setting: given}
