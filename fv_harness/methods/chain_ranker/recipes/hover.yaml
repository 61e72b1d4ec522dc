# The chain ranker as a retriever, for HoVer, in minutes on a CPU.
# All settings here are ours.
output_dir: runs/chain/hover
data:
  hover: {split: train}
chain:
  candidates: 32
  networks: 4
epochs: 4
