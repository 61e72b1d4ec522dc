include: _healthver_yaml
task: healthver_fv_closed_mc
dataset_kwargs: {setting: closed}
output_type: multiple_choice
