include: _wice_yaml
task: wice_fv
dataset_kwargs: {setting: given}
