"""The default verifier's judge: a small classifier settles what it is sure of, and a large one reads the rest."""

from collections.abc import Sequence

from fv_harness.models.cross_encoder import Pair
from fv_harness.models.nli import NliClassifier, Probabilities

# The top probability from which the small classifier's answer stands alone. Chosen on training claims, where it
# erred more often about a single page.
_SURE, _SURE_OF_A_PAGE = 0.8, 0.9
# Over this much less, the large one takes over by degrees. At a step, rounding could decide which of the two answers.
_HANDOVER = 0.04


def read_in_cascade(
    small: NliClassifier, large: NliClassifier, pairs: Sequence[Pair], *, by_page: bool
) -> dict[Pair, Probabilities]:
    """The probability of each verdict for each (evidence, claim). A large one that is not needed is not loaded."""
    read, sure = small.read(pairs), _SURE_OF_A_PAGE if by_page else _SURE
    shares = {pair: min((sure - max(first.values())) / _HANDOVER, 1.0) for pair, first in read.items()}
    for pair, second in large.read([pair for pair, share in shares.items() if share > 0]).items():
        read[pair] = {
            verdict: first + shares[pair] * (second[verdict] - first) for verdict, first in read[pair].items()
        }
    return read
