"""SFT, sampling, DPO, GRPO and the export."""
