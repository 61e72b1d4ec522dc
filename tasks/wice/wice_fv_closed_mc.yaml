include: _wice_yaml
task: wice_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
