include: _averitec_yaml
task: averitec_fv_closed
dataset_kwargs: {setting: closed}
