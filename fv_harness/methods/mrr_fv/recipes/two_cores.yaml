# The paper's design, for FEVER and HoVer, on two CPU cores.
# All settings here are ours.
output_dir: runs/mrr_fv/two_cores
# The limits set the mix.
data:
  fever: {held_out: 8, limit: 1200}
  hover: {held_out: 8, limit: 2000}
base:
  compressor: facebook/bart-base
  retriever: facebook/bart-base
  # Its makers trained it on FEVER's official training split, among other data.
  reasoner: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
model:
  max_hops: 4
  query_tokens: 96
  beams: 3
  bm25_candidates: 4
  bm25_pool: 20
  bm25_multi_hop: true
  read_tokens: 4
  chains: 1
  claim_tokens: 192
  segment_tokens: 192
freeze_embeddings: true
dropout: false
text_tokens: 4
arguments:
  use_cpu: true
  bf16: auto
  num_train_epochs: 1
  warmup_steps: 5
  logging_steps: 5
  save_steps: 80
compressor:
  limit: 440
  queries: 3
  negatives: 1
  alignment_weight: 0.2
  arguments: {per_device_train_batch_size: 12, learning_rate: 1.0e-4}
retriever:
  negatives: 4
  head_learning_rate: 2.0e-3
  factor_learning_rate: 3.0e-2
  arguments: {per_device_train_batch_size: 6, learning_rate: 5.0e-5}
reading:
  limit: 960
  frozen_layers: 8
  head_learning_rate: 5.0e-4
  arguments: {per_device_train_batch_size: 12, learning_rate: 3.0e-5}
joint:
  skip: 960
  limit: 96
  positives: 3
  negatives: 4
  frozen_layers: 8
  early_hop_weight: 0.1
  arguments: {per_device_train_batch_size: 8, learning_rate: 1.0e-5, warmup_steps: 2, logging_steps: 4}
stop: {claims: 150}
