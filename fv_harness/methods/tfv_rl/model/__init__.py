"""The code that ships beside an exported checkpoint."""
