"""The steps by which `fv_harness.answers` reads a reply. They are exported with TFV-RL: standard library only."""
