"""The claims that no trainer may learn from: those of every benchmark's evaluation splits that are on this machine."""

import functools
import logging
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from fv_harness._util.files import sha256
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.downloads import at_hand, fetch
from fv_harness.claims import letters_and_digits
from fv_harness.errors import FvError
from fv_harness.training.storage import digest

logger = logging.getLogger(__name__)

LEFT_OUT = "evaluation_claims_left_out"

# Each split's claims in `letters_and_digits`, by a name such as `fever_paper_dev`.
EvaluationClaims = Mapping[str, Collection[str]]


def evaluation_claims() -> EvaluationClaims:
    """Every split but `train` counts, though not the sample, which is for trying things out. Nothing is fetched."""
    found = {}
    for name, benchmark in BENCHMARKS.items():
        for split, file in benchmark.splits.items() if benchmark.homepage else ():
            if split != "train" and (paths := [fetch(each) for each in (file, *benchmark.more_files) if at_hand(each)]):
                found[f"{name}_{split}"] = _read(name, split, tuple((path, sha256(path)) for path in paths))
    return found


@functools.cache
def _read(benchmark: str, split: str, files: tuple[tuple[Path, str], ...]) -> frozenset[str]:
    """Once for each state of the files."""
    try:
        claims = [claim for path, _ in files for claim in BENCHMARKS[benchmark].read_claims(path, split)]
    except FvError as error:
        logger.warning("The claims of %s %s cannot be kept out of training: %s", benchmark, split, error)
        return frozenset()
    return frozenset(letters_and_digits(claim.text) for claim in claims)


def among(texts: Iterable[str], splits: EvaluationClaims) -> set[str]:
    """Those of `texts` that a split has, whatever their case, spaces and punctuation."""
    known = set[str]().union(*splits.values())
    return {text for text in texts if letters_and_digits(text) in known}


def as_setting(left_out: Collection[str]) -> dict[str, str | None]:
    """For a stage's basis. Only these claims count, so that fetching an unrelated benchmark changes nothing."""
    summary = f"{len(left_out):,} (hash {digest(sorted(left_out))[:6]})" if left_out else None
    return {LEFT_OUT: summary}
