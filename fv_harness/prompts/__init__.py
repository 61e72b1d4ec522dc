"""The prompt that evaluation and training share, and the answer that it asks for."""
