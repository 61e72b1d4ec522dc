include: _vitaminc_yaml
task: vitaminc_fv_closed
dataset_kwargs: {setting: closed}
