"""Writes a file of predictions as a run, in the layout of lm-eval's own logs."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from fv_harness._util.files import sha256, write_text
from fv_harness.claims import Claim
from fv_harness.errors import FvError
from fv_harness.predictions.file import MARK, PredictionsFile
from fv_harness.runs.run import SAW_GOLD, SETTINGS
from fv_harness.runs.samples import LOG_FORMAT, PageReader, add_prediction, claim_document
from fv_harness.scoring.metrics import score


def check_run_folder(folder: Path) -> None:
    """Refuses a place that holds anything, so that no run and no input can be overwritten."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FvError(f"{folder} exists already, and would be overwritten. Name a new or empty folder with --out.")


def write_run(file: PredictionsFile, folder: Path, *, name: str | None = None, setting: str | None = None) -> str:
    """Writes the run, and returns an account for the terminal.

    Args:
        name: What reports call the system. Runs of one name are taken to be of one system.
        setting: What the system saw, which a file does not show.
    """
    benchmark, split, digest = file.benchmark, file.split, sha256(file.path)
    known: dict[str, Any] = {
        **benchmark.describe(),
        "setting": setting or _usual_setting(file),
        "setting_assumed": not setting,
        "split": split.name,
        "split_claims": len(split.claims),
        "cites": file.cites,
        "files": [split.source.as_json()],
        "predictions": file.path.name,
        "predictions_sha256": digest,
        **({MARK: file.mark} if file.mark else {}),
        "format": LOG_FORMAT,
    }
    # Two files called predictions.jsonl need not come from one system.
    arguments = {"name": name} if name else {"name": file.path.stem, "sha256": digest}
    read: PageReader = benchmark.document_reader(split) if benchmark.documents_at_hand(split) else lambda _: None
    now = datetime.now()
    stamp = now.isoformat(timespec="microseconds").replace(":", "-")
    results: dict[str, Any] = {"results": {}, "configs": {}, "n-samples": {}, "date": now.timestamp()}
    results["config"] = {"model": "predictions", "model_args": arguments}
    answers = {claim.id: pair for claim, pair in zip(split.claims, enumerate(file.predictions), strict=True)}
    subsets: dict[Any, Sequence[Claim]] = {**benchmark.subsets(split.claims)} or {None: split.claims}
    for subset, claims in subsets.items():
        if not claims:
            continue
        task, lines = f"{subset or benchmark.name}_{known['setting']}_predictions", []
        for claim in claims:
            position, prediction = answers[claim.id]
            doc = claim_document(claim, position, None, read)
            add_prediction(doc, prediction, read)
            lines.append(json.dumps({"doc": doc}) + "\n")
        write_text(folder / f"samples_{task}_{stamp}.jsonl", "".join(lines))
        scores = score(file.metrics, claims, [answers[claim.id][1] for claim in claims])
        results["results"][task] = {f"{key},none": value for key, value in scores.items()}
        results["configs"][task] = {"metadata": {"provenance": known | {"subset": subset}}}
        results["n-samples"][task] = dict.fromkeys(("original", "effective"), len(claims))
    write_text(folder / f"results_{stamp}.json", json.dumps(results, indent=2))
    assumed = "" if setting else " If the system saw something else, score it again with --setting."
    return f"Wrote {folder}: {arguments['name']}, {SETTINGS[known['setting']]}.{assumed}"


def _usual_setting(file: PredictionsFile) -> str:
    if SAW_GOLD in file.mark:
        return "given"
    if file.benchmark.has_leaderboard:
        return "open"
    return "given" if any(claim.pages for claim in file.split.claims) else "unstated"
