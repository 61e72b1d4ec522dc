include: _healthver_yaml
task: healthver_fv_mc
dataset_kwargs: {setting: given}
output_type: multiple_choice
