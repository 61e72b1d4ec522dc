include: _averitec_yaml
task: averitec_fv
dataset_kwargs: {setting: given}
