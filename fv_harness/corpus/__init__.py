"""The sentence store, BM25 search over it, and retrieval."""
