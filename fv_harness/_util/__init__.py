"""Plumbing that knows nothing of verifiers: files, tables, and code that is imported or exported."""
