"""Items that a teacher or server failed on: counted, and a reason to stop if there are many."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from fv_harness.errors import Failure, FvError

logger = logging.getLogger(__name__)

_MOST_FAILURES_BEFORE_A_SUCCESS = 20


@dataclass(frozen=True)
class Tolerance:
    """The share of its items that some work, named for messages, may fail on.

    Attributes:
        could_fail: Whether a result took work of the kind that can fail.
    """

    work: str
    max_share: float
    could_fail: Callable[[Any], bool] = lambda _: True
    _logged: set[str] = field(default_factory=set, init=False)

    def count(self, results: Iterable[object], total: int) -> dict[str, int]:
        """The count of each reason for failure among the results so far, of `total` items in all.

        A reason is logged when it is first met.
        """
        reasons = Counter(result.reason for result in results if isinstance(result, Failure))
        for reason in reasons:
            if reason not in self._logged:
                self._logged.add(reason)
                logger.warning("%s failed on an item: %s", self.work, reason)
        if reasons.total() > self.max_share * total:
            common = "; ".join(f"{count} x {reason}" for reason, count in reasons.most_common(3))
            raise FvError(
                f"{self.work} failed on {reasons.total()} of {total} items ({common}). "
                "Mend the cause and run again, or raise max_failures; finished work is kept."
            )
        return dict(reasons)

    def check_start(self, results: Iterable[object]) -> None:
        """Stops work that has failed on all of its first items, however many are still to come."""
        tried = list(filter(self.could_fail, results))
        if len(tried) >= _MOST_FAILURES_BEFORE_A_SUCCESS and all(isinstance(result, Failure) for result in tried):
            self.count(tried, len(tried))
