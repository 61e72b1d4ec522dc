"""One module a benchmark, which declares all that tasks, reports, submissions and cards need."""

import importlib
import pkgutil
from collections.abc import Iterator, Sequence

from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.custom import Custom, SupportedOrNot
from fv_harness.claims import Verdict


def benchmark_of(name: str, labels: Sequence[Verdict] | None = None, *, supported_or_not: bool = False) -> Benchmark:
    """The benchmark that scores a stored run, from what `Benchmark.describe` put in its provenance."""
    if name != Custom.name:
        return BENCHMARKS[name]
    return (SupportedOrNot if supported_or_not else Custom)(labels or ())


def _find_benchmarks() -> Iterator[Benchmark]:
    """Each class that has its module's name as its `name`, and files of its own to read."""
    for module in pkgutil.iter_modules(__path__):
        for kind in vars(importlib.import_module(f"{__name__}.{module.name}")).values():
            is_benchmark = isinstance(kind, type) and issubclass(kind, Benchmark)
            if is_benchmark and vars(kind).get("name") == module.name and kind.splits:
                yield kind()


BENCHMARKS = {benchmark.name: benchmark for benchmark in _find_benchmarks()}
