"""A run: what it stores, how it is read, and which model it is of."""
