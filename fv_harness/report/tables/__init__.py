"""The report's tables, which know nothing of how they are shown."""
