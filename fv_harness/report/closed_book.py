"""Finds the closed-book answers that an entry's gain is measured from."""

import logging
from collections.abc import Sequence

from fv_harness.report.entries import Entry
from fv_harness.report.systems import System

logger = logging.getLogger(__name__)


def closed_book_of(system: System, entries: Sequence[Entry]) -> list[System]:
    """The same system's closed-book answers. Repeats need one such run each, all on the same claims."""
    found = [_closed_entries(entry, entries) for entry in system.repeats]
    if len(found) == 1:
        return [System(closed.label, closed.system, [closed]) for closed in found[0]]
    repeats = list({closed.key: closed for each in found for closed in each}.values())
    if all(found) and all(closed.rows.keys() == repeats[0].rows.keys() for closed in repeats):
        return [System(system.label, system.name, repeats)]
    if repeats:
        logger.warning("No gain of %s is shown: each repeat needs a closed-book run on the same claims.", system.name)
    return []


def _closed_entries(entry: Entry, entries: Sequence[Entry]) -> list[Entry]:
    """The same model's closed-book entries that were asked in the same way: its own run's, if that has any."""
    found = [closed for closed in entries if _share_claims(entry, closed) and not _obstacle(entry, closed)]
    return [closed for closed in found if closed.run is entry.run] or found


def warn_of_missing_gains(entries: Sequence[Entry]) -> None:
    """Says why a closed-book entry matches nothing, or why its own model's entry has no gain."""
    pairs = [(entry, closed) for closed in entries for entry in entries if _share_claims(entry, closed)]
    matched = {each.key for pair in pairs if not _obstacle(*pair) for each in pair}
    for entry, closed in pairs:
        same_name = entry.run.model.public_name == closed.run.model.public_name
        alike = same_name and entry.evaluation.generates == closed.evaluation.generates
        if closed.key not in matched or (alike and entry.key not in matched):
            logger.warning(
                "No gain of %s (%s) over %s (%s) is shown: %s.",
                *(entry.task, entry.run.label, closed.task, closed.run.label, _obstacle(entry, closed)),
            )


def _share_claims(entry: Entry, closed: Entry) -> bool:
    """Whether `entry` answered with evidence some labelled claims that `closed` answered without."""
    ours, theirs = entry.evaluation, closed.evaluation
    return (
        theirs.setting == "closed" != ours.setting
        and ours.has_claims_of(theirs)
        and bool(ours.metrics)
        and not entry.rows.keys().isdisjoint(closed.rows)
    )


def _obstacle(entry: Entry, closed: Entry) -> str | None:
    """What differs between the two, apart from the evidence."""
    if entry.evaluation.task.imported or closed.evaluation.task.imported:
        return "a file of predictions does not show which model made it"
    if entry.run.model.shots != closed.run.model.shots:
        return "they differ in --num_fewshot, its seed or --fewshot_as_multiturn"
    if entry.run.model != closed.run.model:
        sides = [", ".join(a.run.model.differences([b.run.model])) for a, b in ((entry, closed), (closed, entry))]
        return f"their models or --model_args differ ({' against '.join(filter(None, sides))})"
    ours, theirs = entry.evaluation.task.decoding, closed.evaluation.task.decoding
    if ours == theirs:
        return None
    if ours is None or theirs is None:
        return "only one of them is an _mc task"
    keys = [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]
    differences = ", ".join(f"{key} {ours.get(key, 'unset')} against {theirs.get(key, 'unset')}" for key in keys)
    return f"their --gen_kwargs differ ({differences})"
