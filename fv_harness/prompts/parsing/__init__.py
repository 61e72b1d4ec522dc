"""The steps by which `prompts.answer` reads a reply. They are exported with TFV-RL: standard library only."""
