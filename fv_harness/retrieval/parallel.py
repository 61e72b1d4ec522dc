"""Runs a search for many claims in worker processes, one a core.

joblib's workers start afresh and map the corpus for themselves. Nothing is forked, and the user's script is not run
again, so it does not matter what threads, devices or top-level code this process has.

`LOKY_MAX_CPU_COUNT=1` keeps the search to one process.
"""

import functools
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fv_harness.corpus.store import Corpus
from fv_harness.errors import first_line

logger = logging.getLogger(__name__)

Request = tuple[str, int]
MakeSearch = Callable[[Corpus, str, str], Callable[[str, int], Iterable[Any]]]

# Fewer are searched for in about the time that a worker takes to start.
_LEAST_A_WORKER = 64
_BATCH = 16
_WATCH_SECONDS = 0.25


def search_on_all_cores(make: MakeSearch, corpus: Corpus, requests: Sequence[Request]) -> Iterator[list[Any]]:
    """The results for the first requests, in order: all of them, unless workers would gain nothing or fail.

    The caller searches for the rest itself, and so meets and names any fault that is not the workers' own.
    """
    if len(requests) < 2 * _LEAST_A_WORKER:
        return
    import joblib

    # Under `accelerate launch`, the machine's processes share its cores.
    workers = min(joblib.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), len(requests) // _LEAST_A_WORKER)
    if workers < 2:
        return
    search = functools.partial(joblib.delayed(_search), make, corpus.path.resolve(), corpus.fingerprint)
    batches = (search(requests[start : start + _BATCH]) for start in range(0, len(requests), _BATCH))
    try:
        watched = {"initializer": _end_with, "initargs": (os.getpid(),)}
        for results in joblib.Parallel(workers, backend="loky", return_as="generator", **watched)(batches):
            yield from results
    except Exception as error:
        logger.warning("Searching on %d cores failed (%s). Going on with one.", workers, first_line(error))


def _end_with(parent: int) -> None:
    """A process that is killed cannot stop its workers, so each watches it."""
    import psutil

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _search(make: MakeSearch, path: Path, fingerprint: str, requests: Sequence[Request]) -> list[list[Any]]:
    search = make(_open(path, fingerprint), "", "auto")
    return [list(search(*request)) for request in requests]


@functools.lru_cache(maxsize=1)
def _open(path: Path, _fingerprint: str) -> Corpus:
    """A worker outlives a task, and the folder may then hold another corpus."""
    return Corpus(path)
