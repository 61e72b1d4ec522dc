# One model for FEVER, HoVer and SciFact, on two CPU cores.
# All settings here are ours.
output_dir: runs/mrr_fv/two_cores_ranker
# The limits set the mix.
data:
  fever: {held_out: 12, limit: 2400}
  hover: {held_out: 12, limit: 1600}
  scifact: {held_out: 8, limit: 700}
base:
  compressor: facebook/bart-base
  retriever: facebook/bart-base
  # Its makers trained it on FEVER's official training split, among other data.
  reasoner: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
model:
  candidate_score: clues
  bm25_multi_hop: true
  max_hops: 5
  query_tokens: 24
  chains: 5
  chain_floor: 0.05
  cite_share: 0.15
  read_chains: 1
  claim_tokens: 192
  segment_tokens: 310
freeze_embeddings: true
text_tokens: 4
arguments:
  use_cpu: true
  bf16: auto
  num_train_epochs: 1
  warmup_steps: 5
  logging_steps: 10
  save_steps: 60
compressor:
  limit: 200
  queries: 3
  negatives: 1
  arguments: {per_device_train_batch_size: 4, learning_rate: 5.0e-5}
retriever:
  limit: 900
  arguments: {per_device_train_batch_size: 16, learning_rate: 7.0e-5}
ranker:
  arguments:
    bf16: false
    num_train_epochs: 8
    per_device_train_batch_size: 64
    learning_rate: 5.0e-3
    weight_decay: 0.05
    logging_steps: 250
    save_steps: 2000
reasoner:
  limit: 960
  frozen_layers: 8
  arguments: {per_device_train_batch_size: 16, learning_rate: 2.0e-5}
