include: _wice_yaml
task: wice_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
