include: _healthver_yaml
task: healthver_fv
dataset_kwargs: {setting: given}
