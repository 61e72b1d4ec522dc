"""`make test` starts every Python with this. Collecting garbage otherwise slows imports by half, and exits too."""

import atexit
import gc

gc.set_threshold(200_000, 50, 100)
atexit.register(gc.freeze)
