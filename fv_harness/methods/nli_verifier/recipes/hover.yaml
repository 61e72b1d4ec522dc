# A chain ranker for HoVer, and the default verifier's classifier fine-tuned on the chains that it finds.
extends: verifier/two_cores
output: runs/verifier/hover
claims: {benchmark: hover, limit: 660, held_out: 0.09}
ranker: {}
classifier:
  arguments: {per_device_train_batch_size: 4, gradient_accumulation_steps: 3}
