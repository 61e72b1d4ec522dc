"""The official scoring rules, as pure functions of the standard library."""
