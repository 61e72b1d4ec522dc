include: _wice_yaml
task: wice_fv_closed
dataset_kwargs: {setting: closed}
