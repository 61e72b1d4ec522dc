"""A text's statements, and its check."""
