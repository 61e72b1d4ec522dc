"""Fits `stop_bias`. The stop is learned along gold chains, and comes too early or too late on the model's own."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from scipy.special import log_softmax

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.claims import THREE_VERDICTS, likeliest_verdict
from fv_harness.errors import Failure
from fv_harness.methods.mrr_fv.model.modeling import MrrFvModel
from fv_harness.methods.mrr_fv.model.pools import EvidenceSource
from fv_harness.retrieval.chain.beam import Chain, Choices, cited, search_chains
from fv_harness.scoring.overlap import f1, overlap
from fv_harness.training.chains import TrainingClaim
from fv_harness.training.failures import Tolerance
from fv_harness.training.journal import resumable

# The lowest is first, as its long chains hold most of the others'.
BIASES = tuple(step / 2 for step in range(-6, 5))
_BATCH = 16

# Whether the verdict is right and has a whole gold set; and the F1 of the cited sentences, if any are gold.
Outcome = tuple[bool, float | None]


def score_biases(
    model: MrrFvModel, claims: Sequence[TrainingClaim], journal: Path, basis: object
) -> dict[float, dict[str, float]]:
    """For each bias, the mean of each part of the claims' `Outcome`, as `strict` and `evidence_f1`."""
    with model.inference() as fast:
        results, _ = resumable(
            journal,
            range(len(claims)),
            lambda numbers: _outcomes(fast, [claims[n] for n in numbers]),
            kind=list[Outcome],
            settings=basis,
            batch_size=_BATCH,
            tolerance=Tolerance("Fitting the stop", 0),
        )
    by_bias = zip(*(each for each in results if not isinstance(each, Failure)), strict=True)
    return {
        bias: {
            "strict": fmean(strict for strict, _ in outcomes),
            "evidence_f1": fmean([each for _, each in outcomes if each is not None] or [0]),
        }
        for bias, outcomes in zip(BIASES, by_bias, strict=True)
    }


def best_bias(scores: dict[float, dict[str, float]]) -> float:
    """Longer chains raise one score and lower the other, so their sum decides. A tie goes to the bias nearest 0."""
    return max(sorted(scores, key=abs), key=lambda bias: sum(scores[bias].values()))


def _outcomes(model: MrrFvModel, claims: Sequence[TrainingClaim]) -> list[list[Outcome]]:
    """Each claim's outcome under each bias. A hop or a verdict that several biases share is computed once."""
    settings, sources = model.settings, [EvidenceSource(each.claim, each.corpus, model.settings) for each in claims]
    hops: dict[tuple[int, tuple[str, ...]], Choices] = {}
    verdicts: dict[object, list[float]] = {}
    outcomes: list[list[Outcome]] = [[] for _ in claims]

    def search(bias: float) -> list[list[Chain]]:
        def choose(numbers: Sequence[int], chains: Sequence[Sequence[str]], hop: int) -> list[Choices]:
            keys = list(zip(numbers, map(tuple, chains), strict=True))
            if new := [key for key in keys if key not in hops]:
                found = model.chain_search.choices([sources[n] for n, _ in new], [chain for _, chain in new], hop)
                hops.update(zip(new, found, strict=True))
            return [_shifted(hops[key], bias - settings.stop_bias) for key in keys]

        width, floor = settings.chains, settings.chain_floor
        return search_chains(range(len(claims)), choose, hops=settings.max_hops, width=width, floor=floor)

    for beams in map(search, BIASES):
        keys = [(n, *((each.texts, each.log_prob - beam[0].log_prob) for each in beam)) for n, beam in enumerate(beams)]
        if unread := [n for n, key in enumerate(keys) if key not in verdicts]:
            rows = model.reason([claims[n].claim for n in unread], [beams[n] for n in unread]).exp().tolist()
            verdicts.update((keys[n], row) for n, row in zip(unread, rows, strict=True))
        for own, claim, beam, key in zip(outcomes, claims, beams, keys, strict=True):
            own.append(_outcome(claim, beam, verdicts[key], settings.cite_share))
    return outcomes


def _shifted(choices: Choices, shift: float) -> Choices:
    *going_on, stopping = choices.log_probs
    return choices._replace(log_probs=log_softmax([*going_on, stopping + shift]).tolist())


def _outcome(claim: TrainingClaim, beam: Sequence[Chain], probabilities: Sequence[float], cite_share: float) -> Outcome:
    shares = dict(zip(THREE_VERDICTS, probabilities, strict=True))
    right = likeliest_verdict(shares, BENCHMARKS[claim.benchmark].labels) in claim.verdicts
    if not claim.gold:
        return right, None
    found = {sentence.ref for candidate in cited(beam, cite_share) for sentence in candidate.sentences}
    sets = [{sentence.ref for sentence in gold} for gold in claim.gold]
    return right and any(gold <= found for gold in sets), f1(*overlap(found, set().union(*sets)))
