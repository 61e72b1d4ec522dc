include: _faithbench_yaml
task: faithbench_fv_closed
dataset_kwargs: {setting: closed}
