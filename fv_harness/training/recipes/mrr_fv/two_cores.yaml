# The paper's design, briefly, on two CPU cores.
# It shows that every stage learns, and is not tuned for accuracy.
output_dir: runs/mrr_fv/two_cores
data:
  fever: {held_out: 12}
base:
  compressor: facebook/bart-base
  retriever: facebook/bart-base
  reasoner: cross-encoder/nli-deberta-v3-small
model:
  max_hops: 3
  query_tokens: 32
  chains: 2
freeze_embeddings: true
text_tokens: 4
arguments:
  use_cpu: true
  num_train_epochs: 1
  warmup_steps: 5
  logging_steps: 10
  save_steps: 100
  per_device_eval_batch_size: 12
compressor:
  limit: 144
  queries: 3
  negatives: 1
  arguments: {per_device_train_batch_size: 4, learning_rate: 5.0e-5}
retriever:
  limit: 2400
  arguments: {per_device_train_batch_size: 32, learning_rate: 7.0e-5}
joint:
  limit: 192
  positives: 2
  negatives: 3
  arguments: {per_device_train_batch_size: 6, learning_rate: 1.0e-5, logging_steps: 4}
