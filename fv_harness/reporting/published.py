"""Published figures, each tied to the data and setting that it was measured in."""

from collections.abc import Mapping
from typing import NamedTuple

from fv_harness.reporting.evaluation import Evaluation

_MRR_FV = "MRR-FV paper (Zheng et al.)"


class Published(NamedTuple):
    """A system's percentages on a whole task of official files, with open retrieval."""

    system: str
    task: str
    source: str
    scores: Mapping[str, float]


def _fever(system: str, tables: str, **scores: float) -> list[Published]:
    return [Published(system, "fever shared_task_dev", f"{_MRR_FV}, {tables}", scores)]


def _hover(system: str, tables: str, **by_hop: tuple[float, float, float]) -> list[Published]:
    return [
        Published(system, f"hover_{hops}hop dev", f"{_MRR_FV}, {tables}", {k: v[hops - 2] for k, v in by_hop.items()})
        for hops in (2, 3, 4)
    ]


_FIGURES = [
    *_fever(
        "MRR-FV",
        "tables 1 and 3",
        acc=82.98,
        fever_score=79.83,
        evidence_precision=60.37,
        evidence_recall=87.79,
        evidence_f1=71.54,
    ),
    *_fever("ProoFVer", "table 1", acc=80.74, fever_score=79.07),
    *_fever("GERE", "table 3", evidence_precision=58.43, evidence_recall=79.61, evidence_f1=67.40),
    *_hover("MRR-FV", "tables 2 and 4", macro_f1=(71.66, 65.09, 62.72), fact_f1=(82.4, 83.6, 81.2)),
    *_hover("ProgramFC", "table 2", macro_f1=(70.30, 63.43, 57.74)),
    *_hover("Baleen", "table 4", fact_f1=(81.2, 82.5, 80.0)),
    Published(
        "SciKGAT",
        "scifact dev",
        "its published predictions, by the leaderboard's rules",
        {
            "abstract_label_only_f1": 58.04,
            "abstract_rationalized_f1": 57.41,
            "sentence_selection_f1": 55.61,
            "sentence_label_f1": 51.69,
        },
    ),
]


def comparable(evaluation: Evaluation) -> list[Published]:
    """The figures measured as this evaluation was: on all of a task's official claims and corpus."""
    if evaluation.setting != "open" or any(file.origin != "official" for file in evaluation.files):
        return []
    tasks = [
        f"{part.task.provenance['subset'] or evaluation.benchmark.name} {evaluation.split}"
        for part in evaluation.parts
        if len(part.cases) == part.task.size
    ]
    return [figures for task in tasks for figures in _FIGURES if figures.task == task]
