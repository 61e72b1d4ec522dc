"""The file beside a model's weights that says how it was trained. Both methods write it, and cards read it."""

TRAINING_FILE = "training.json"
TRAINING_FORMAT = 1
