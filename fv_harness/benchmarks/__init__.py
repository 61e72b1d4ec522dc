"""One module a benchmark: its files, readers, labels and submission format."""

from fv_harness.benchmarks.base import Benchmark
from fv_harness.benchmarks.fever import Fever
from fv_harness.benchmarks.hover import Hover
from fv_harness.benchmarks.politifact import PolitiFact
from fv_harness.benchmarks.sample import Sample
from fv_harness.benchmarks.scifact import SciFact

BENCHMARKS: dict[str, Benchmark] = {kind.name: kind() for kind in (Fever, Hover, SciFact, PolitiFact, Sample)}
