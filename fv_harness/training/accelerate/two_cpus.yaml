# Two processes on a machine with no GPU. They meet over gloo.
compute_environment: LOCAL_MACHINE
# This picks accelerate's torchrun launcher. MULTI_CPU starts only one process unless MPI is set up.
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
