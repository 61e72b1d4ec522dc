"""Items that a teacher or server failed on: counted, and a reason to stop if there are many."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from fv_harness.errors import FvError
from fv_harness.teachers.base import Failure


@dataclass(frozen=True)
class Tolerance:
    """The share of its items that some work, named for messages, may fail on."""

    work: str
    max_share: float

    def count(self, results: Iterable[object], total: int) -> dict[str, int]:
        """The count of each reason for failure among the results so far, of `total` items in all."""
        reasons = Counter(result.reason for result in results if isinstance(result, Failure))
        if reasons.total() > self.max_share * total:
            common = "; ".join(f"{count} x {reason}" for reason, count in reasons.most_common(3))
            raise FvError(
                f"{self.work} failed on {reasons.total()} of {total} items ({common}). "
                "Mend the cause and run again, or raise max_failures; finished work is kept."
            )
        return dict(reasons)
