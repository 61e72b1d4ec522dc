# The default verifier, fine-tuned on SciFact's training split, on two CPU cores.
output: runs/verifier/scifact
claims: {benchmark: scifact, retriever: hybrid, sentences: 30}
selector:
  model: cross-encoder/ms-marco-MiniLM-L6-v2
  arguments:
    {bf16: auto, num_train_epochs: 1, per_device_train_batch_size: 16, learning_rate: 5.0e-5, warmup_steps: 20, logging_steps: 50, save_steps: 100}
classifier:
  # Its makers trained it on FEVER's official training split, among other data.
  model: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
  layers: 6
  limit: 280
  arguments:
    {bf16: auto, num_train_epochs: 1, per_device_train_batch_size: 12, learning_rate: 5.0e-5, warmup_steps: 3, logging_steps: 10, save_steps: 40}
