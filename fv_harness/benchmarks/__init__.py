"""One module a benchmark: its files, readers, labels and submission format."""

from collections.abc import Mapping
from typing import Any

from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.custom import Custom, SupportedOrNot
from fv_harness.benchmarks.fever import Fever
from fv_harness.benchmarks.hover import Hover
from fv_harness.benchmarks.politifact import PolitiFact
from fv_harness.benchmarks.sample import Sample
from fv_harness.benchmarks.scifact import SciFact
from fv_harness.claims import Verdict

BENCHMARKS: dict[str, Benchmark] = {kind.name: kind() for kind in (Fever, Hover, SciFact, PolitiFact, Sample)}


def benchmark_of(provenance: Mapping[str, Any]) -> Benchmark:
    """The benchmark that scores a stored run, from what `Benchmark.describe` put in its provenance."""
    if provenance["benchmark"] != Custom.name:
        return BENCHMARKS[provenance["benchmark"]]
    kind = SupportedOrNot if provenance.get("supported_or_not") else Custom
    return kind([Verdict(label) for label in provenance["labels"]])
