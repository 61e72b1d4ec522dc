"""Finding a claim's evidence in a corpus: the retriever socket, and the retrievers that ship."""
