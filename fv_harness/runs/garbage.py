"""A run holds millions of small objects, and Python's collector would spend a third of the time walking them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


@contextmanager
def rarely_collecting() -> Iterator[None]:
    """Puts the user's own setting back afterwards."""
    usual = gc.get_threshold()
    gc.set_threshold(max(usual[0], ALLOCATIONS_BETWEEN_COLLECTIONS))
    try:
        yield
    finally:
        gc.set_threshold(*usual)
