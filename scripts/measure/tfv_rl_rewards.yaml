# For scripts/measure/tfv_rl_rewards.py: the default rewards and local teacher on 100 whole articles. Trains nothing.
model: HuggingFaceTB/SmolLM2-135M-Instruct
output: runs/tfv_rl/reward_check
collect:
  sources: [$FV_DATA_DIR/politifact/articles]
filter: {held_out: 100, max_records: 4}
