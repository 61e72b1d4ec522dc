"""Preference pairs from scored answers."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fv_harness.claims import THREE_VERDICTS, Verdict
from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl.config import PairsConfig
from fv_harness.methods.tfv_rl.rewards.rewarder import REWARDS, Reward

logger = logging.getLogger(__name__)

_STRONG_SKEW = 2
_LEAST_BALANCED_SHARE = 0.1
# Rewards that lie closer than this, on average, rank answers by noise.
_LEAST_RANGE = 0.01


@dataclass(frozen=True)
class SampledAnswer:
    """One sampled answer to the example `id`."""

    id: str
    text: str
    cut_off: bool = False


@dataclass(frozen=True)
class Scored:
    """A sample with its rewards."""

    id: str
    text: str
    reward: Reward
    cut_off: bool = False


@dataclass(frozen=True)
class PreferencePair:
    """A row of TRL's preference format, and by how much the chosen answer's reward is higher."""

    prompt: str
    chosen: str
    rejected: str
    id: str = ""
    margin: float | None = None


def spread(rewards: Iterable[Reward]) -> dict[str, dict[str, float]]:
    """Each reward's count, mean, deviation and range, over the answers that have it."""
    listed, table = list(rewards), {}
    for name in ("total", *REWARDS, "form"):
        if values := [value for reward in listed if (value := getattr(reward, name)) is not None]:
            figures = {"mean": np.mean(values), "std": np.std(values), "min": min(values), "max": max(values)}
            table[name] = {"count": len(values)} | {key: round(float(value), 4) for key, value in figures.items()}
    return table


def report_rewards(scored: Sequence[Scored]) -> dict[str, dict[str, float]]:
    """The `spread`, and how far each reward ranges among one claim's answers. Warns of one that tells none apart."""
    table, by_claim = spread(answer.reward for answer in scored), _distinct_answers(scored)
    for name, row in table.items():
        groups = [
            [value for answer in answers.values() if (value := getattr(answer.reward, name)) is not None]
            for answers in by_claim.values()
        ]
        if ranges := [max(group) - min(group) for group in groups if len(group) > 1]:
            row["range_within_claim"] = round(float(np.mean(ranges)), 4)
            if name in REWARDS and row["range_within_claim"] < _LEAST_RANGE:
                logger.warning(
                    "The %s reward tells nothing apart: among one claim's answers it ranges by %.4f, on average. "
                    "Raise sample.temperature, or set rewards.%s=false.",
                    *(name, row["range_within_claim"], name),
                )
    return table


def _distinct_answers(scored: Sequence[Scored]) -> dict[str, dict[str, Scored]]:
    by_claim: dict[str, dict[str, Scored]] = defaultdict(dict)
    for answer in scored:
        by_claim[answer.id].setdefault(answer.text, answer)
    return by_claim


def build_pairs(
    scored: Sequence[Scored], prompts: Mapping[str, str], config: PairsConfig, labels: Mapping[str, Verdict]
) -> tuple[list[PreferencePair], dict[str, Any]]:
    """Every chosen answer with every rejected answer to the same claim, balanced and capped, and the yield."""
    by_claim = _distinct_answers(scored)
    pairs: list[PreferencePair] = []
    counts = dict.fromkeys(("chosen", "rejected", "over_max_per_claim"), 0)
    for claim, distinct in by_claim.items():
        if claim not in prompts:
            raise FvError(f"No training example has the id {claim!r}. Rewards and examples must come from one run.")
        chosen = _chosen(list(distinct.values()), config)
        rejected = [answer for answer in distinct.values() if answer not in chosen]
        found = [
            PreferencePair(prompts[claim], good.text, bad.text, claim, good.reward.total - bad.reward.total)
            for good in chosen
            for bad in rejected
        ]
        kept = sorted(found, key=lambda pair: -(pair.margin or 0))[: config.max_per_claim]
        pairs += kept
        counts["chosen"] += len(chosen)
        counts["rejected"] += len(rejected)
        counts["over_max_per_claim"] += len(found) - len(kept)
    if not pairs:
        raise FvError(f"There are no preference pairs: {_remedy(scored, counts['chosen'], config)}")
    ranked = _best_first(pairs, labels if config.balance else {})
    taken = set(ranked[: config.max_pairs])
    if len(taken) < _LEAST_BALANCED_SHARE * len(pairs[: config.max_pairs]):
        logger.warning(
            "One label has so few pairs that balancing keeps only %d of %d. Raise sample.count or sample.temperature.",
            *(len(taken), len(pairs)),
        )
    counts |= {"over_balance": len(pairs) - len(ranked), "over_max_pairs": len(ranked) - len(taken)}
    pairs = [pair for pair in pairs if pair in taken]
    report = {"claims": len(by_claim), "claims_with_pairs": len({pair.id for pair in pairs}), "pairs": len(pairs)}
    return pairs, report | counts | {"repeated_answers": len(scored) - counts["chosen"] - counts["rejected"]}


def _best_first(pairs: Sequence[PreferencePair], labels: Mapping[str, Verdict]) -> list[PreferencePair]:
    """The labels in turn until one runs out. Within a label, each claim's widest pair comes before any second.

    Claims are not ordered by their margins, which would leave only the pairs that differ in their verdict.
    """
    seen, groups = Counter[str](), defaultdict[Verdict | None, list[tuple[int, str, PreferencePair]]](list)
    for pair in pairs:
        seen[pair.id] += 1
        groups[labels.get(pair.id)].append((seen[pair.id], pair.id, pair))
    ordered = [sorted(group, key=lambda entry: entry[:2]) for group in groups.values()]
    return [entry[2] for turn in zip(*ordered, strict=False) for entry in turn]


def count_by_label(
    scored: Sequence[Scored], pairs: Sequence[PreferencePair], labels: Mapping[str, Verdict]
) -> dict[str, dict[str, int]]:
    """Claims and pairs by gold label. Warns if one label has far more pairs than another."""
    claims = Counter(labels[key] for key in {answer.id for answer in scored})
    paired = Counter(labels[pair.id] for pair in pairs)
    counts = {label: paired[label] for label in THREE_VERDICTS if claims[label]}
    if max(counts.values()) > _STRONG_SKEW * min(counts.values()):
        logger.warning(
            "The pairs differ much by label (%s), and DPO will favour the verdict that has most. "
            "pairs.balance, pairs.scale_within_claim and a higher sample.count can even them out.",
            ", ".join(f"{label} {count}" for label, count in counts.items()),
        )
    return {label.value: {"claims": claims[label], "pairs": count} for label, count in counts.items()}


def _eligible(answer: Scored) -> bool:
    """TRL ends every answer with the stop token, which would teach a cut-off one to stop there."""
    return answer.reward.prediction != 0 and not answer.cut_off


def _chosen(answers: Sequence[Scored], config: PairsConfig) -> list[Scored]:
    totals = [answer.reward.total for answer in answers]
    low, high = (min(totals), max(totals)) if config.scale_within_claim else (0.0, 1.0)
    return [
        answer for answer in answers if _eligible(answer) and answer.reward.total - low > config.alpha * (high - low)
    ]


def _remedy(scored: Sequence[Scored], chosen: int, config: PairsConfig) -> str:
    eligible = [answer.reward.total for answer in scored if _eligible(answer)]
    if not eligible:
        return (
            f"none of the {len(scored)} answers ends with the right verdict. "
            "Raise sft.epochs or sft.learning_rate, or sample.count."
        )
    if not chosen and not config.scale_within_claim:
        return (
            f"the best reward is {max(eligible):.2f} and pairs.alpha is {config.alpha}. "
            "Lower pairs.alpha, or set pairs.scale_within_claim: true."
        )
    return (
        "no claim has both a chosen and a rejected answer. "
        "Raise sample.count or sample.temperature, or change pairs.alpha."
    )
