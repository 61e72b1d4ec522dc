"""The tables as a page, as text and as data."""
