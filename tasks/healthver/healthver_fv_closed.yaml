include: _healthver_yaml
task: healthver_fv_closed
dataset_kwargs: {setting: closed}
