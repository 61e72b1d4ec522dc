"""The claims that no trainer may learn from: those of every benchmark's evaluation splits that are on this machine."""

import functools
import json
import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from fv_harness._util.files import read_text, sha256, write_text
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.downloads import at_hand, fetch
from fv_harness.claims import letters_and_digits
from fv_harness.errors import FvError
from fv_harness.training.storage import digest

logger = logging.getLogger(__name__)

LEFT_OUT = "evaluation_claims_left_out"

_SETTLED_FILE = "left_out.json"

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
    keys = {text: letters_and_digits(text) for text in texts}
    known = set[str]().union(*map(set(keys.values()).intersection, splits.values()))
    return {text for text, key in keys.items() if key in known}


def refuse_evaluation_claims(claims: Collection[str], file: Path) -> None:
    """For a file that the user has put in a stage's place, and that has therefore been through no filter."""
    if claims and (found := among(claims, evaluation_claims())):
        raise FvError(
            f"A benchmark evaluates on {len(found):,} of the claims in {file}, such as {min(found)!r}. Take them out."
        )


@dataclass
class Exclusion:
    """The claims that one run leaves out.

    They are settled when its training begins. A benchmark that is fetched later, or that another machine lacks,
    then costs it no work, and the hashes in its model's record tell of any overlap.

    Attributes:
        claims: In `letters_and_digits`.
        too_late: Evaluation claims in the run's data that had not been at hand when they were settled.
    """

    claims: set[str] = field(default_factory=set)
    settled: bool = False
    too_late: set[str] = field(default_factory=set)

    @classmethod
    def of_run(cls, folder: Path) -> Self:
        """As a run's folder has them, if its training has begun."""
        if not (path := folder / _SETTLED_FILE).exists():
            return cls()
        return cls(set(json.loads(read_text(path))["claims"]), settled=True)

    def among(self, texts: Collection[str], splits: EvaluationClaims) -> set[str]:
        """Those of `texts` that are left out, if `splits` are at hand."""
        found = among(texts, splits)
        if not self.settled:
            self.claims.update(map(letters_and_digits, found))
            return found
        left_out = among(texts, {"settled": self.claims})
        self.too_late |= found - left_out
        return left_out

    def settle(self, folder: Path) -> None:
        """Keeps them as they are now, for this process and in the run's folder."""
        if not self.settled:
            write_text(folder / _SETTLED_FILE, json.dumps({"format": 1, "claims": sorted(self.claims)}))
            self.settled = True


def as_setting(left_out: Collection[str]) -> dict[str, str | None]:
    """For a stage's basis. Only these claims count, so that fetching an unrelated benchmark changes nothing."""
    summary = f"{len(left_out):,} (hash {digest(sorted(left_out))[:6]})" if left_out else None
    return {LEFT_OUT: summary}
