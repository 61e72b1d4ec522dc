"""`make test` starts every Python with this: at the default threshold, garbage collection is a third of each import."""

import gc

gc.set_threshold(200_000, 50, 100)
