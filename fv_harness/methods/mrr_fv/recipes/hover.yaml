# The full-size HoVer run, for GPUs. It has not been run.
# The paper names BART and sweeps the hops and the query's length. Every other value is ours.
output_dir: runs/mrr_fv/hover
data:
  hover: {held_out: 500}
base:
  compressor: facebook/bart-large
  retriever: facebook/bart-large
  reasoner: cross-encoder/nli-deberta-v3-large
model:
  max_hops: 6
  query_tokens: 64
  latent_threshold: 0.5
  beams: 10
  bm25_candidates: 10
  bm25_multi_hop: true
  chains: 4
# The paper's teacher is GPT-4. For such a one: teacher: {endpoint: {base_url: ..., model: ...}}
arguments:
  bf16: true
  warmup_steps: 100
  weight_decay: 0.01
  logging_steps: 20
  save_steps: 500
  eval_strategy: steps
  eval_steps: 500
compressor:
  limit: 8000
  arguments: {num_train_epochs: 2, per_device_train_batch_size: 16, learning_rate: 3.0e-5}
retriever:
  arguments: {num_train_epochs: 5, per_device_train_batch_size: 16, learning_rate: 3.0e-5}
joint:
  negatives: 7
  arguments: {num_train_epochs: 4, per_device_train_batch_size: 2, gradient_accumulation_steps: 8, learning_rate: 1.0e-5}
stop: {claims: 1000}
