include: _feverous_s_yaml
task: feverous_s_fv_closed
dataset_kwargs: {setting: closed}
