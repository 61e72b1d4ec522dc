"""The one exception that stands for a user's mistake."""


class FvError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""
