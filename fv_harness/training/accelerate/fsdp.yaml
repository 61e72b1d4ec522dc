# Shards the model over the GPUs of one machine; set their number with --num_processes. Not yet run on GPUs.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
num_machines: 1
num_processes: 2
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_reshard_after_forward: true
  # The next stage and the export read the adapter as one file.
  fsdp_state_dict_type: FULL_STATE_DICT
  # The first process also loads models alone, to export.
  fsdp_cpu_ram_efficient_loading: false
