"""A run holds millions of small objects, and Python's collector would spend a third of the time walking them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
# For work that makes no garbage and runs no code of the user's.
NEVER = 2**31 - 1


@contextmanager
def rarely_collecting(allocations: int = ALLOCATIONS_BETWEEN_COLLECTIONS) -> Iterator[None]:
    """Puts the user's own setting back afterwards."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], allocations))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
