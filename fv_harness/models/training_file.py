"""The name of the training record's file. Saved models carry this module, so it imports nothing."""

TRAINING_FILE = "training.json"
