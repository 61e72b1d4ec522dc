include: _faithbench_yaml
task: faithbench_fv
dataset_kwargs: {setting: given}
