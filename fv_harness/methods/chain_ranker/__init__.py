"""Trains the chain ranker, a retriever that chooses evidence one sentence at a time."""
