"""Writes a file of predictions as a run, in the layout of lm-eval's own logs."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from fv_harness._util.files import sha256
from fv_harness.claims import Claim
from fv_harness.errors import FvError
from fv_harness.models.identity import Identity
from fv_harness.predictions.file import PredictionsFile
from fv_harness.runs.outputs import check_writable, is_left_by_a_kill, saving_into
from fv_harness.runs.run import SAW_GOLD, SETTINGS
from fv_harness.runs.samples import PageReader, answered, claim_document
from fv_harness.runs.schema import Backend, LoggedSample, Provenance, ResultsFile, Setting
from fv_harness.scoring.metrics import score


def check_run_folder(folder: Path) -> None:
    """Refuses a place that holds anything, so that no run and no input can be overwritten."""
    if folder.exists() and (not folder.is_dir() or not all(map(is_left_by_a_kill, folder.iterdir()))):
        raise FvError(f"{folder} exists already, and would be overwritten. Name a new or empty folder with --out.")
    check_writable(folder)


def write_run(file: PredictionsFile, folder: Path, *, name: str | None = None, setting: str | None = None) -> str:
    """Writes the run, and returns an account for the terminal.

    Args:
        name: What reports call the system. Runs of one name share a row, and nothing else is inferred.
        setting: What the system saw, which a file does not show.
    """
    benchmark, split, provenance = file.benchmark, file.split, _provenance(file, name, setting)
    read: PageReader = benchmark.document_reader(split) if benchmark.documents_at_hand(split) else lambda _: None
    now = datetime.now()
    stamp = now.isoformat(timespec="microseconds").replace(":", "-")
    backend = Backend(model="predictions", model_args={"name": name or file.path.stem})
    results = ResultsFile(configs={}, results={}, counts={}, config=backend, date=now.timestamp())
    answers = {claim.id: pair for claim, pair in zip(split.claims, enumerate(file.predictions), strict=True)}
    subsets: Sequence[tuple[str | None, Sequence[Claim]]] = [*benchmark.subsets(split.claims).items()]
    with saving_into(folder) as new:
        for subset, claims in filter(lambda pair: pair[1], subsets or [(None, split.claims)]):
            task = f"{subset or benchmark.name}_{provenance.setting}_predictions"
            with (new / f"samples_{task}_{stamp}.jsonl").open("w", encoding="utf-8") as samples:
                for claim in claims:
                    position, prediction = answers[claim.id]
                    doc = answered(claim_document(claim, position, None, read), prediction, read)
                    print(json.dumps(LoggedSample(doc=doc).model_dump()), file=samples)
            scores = score(file.metrics, claims, [answers[claim.id][1] for claim in claims])
            results.add(task, provenance.updated(subset=subset), scores, len(claims))
        (new / f"results_{stamp}.json").write_text(results.stored(), encoding="utf-8")
    assumed = "" if setting else " That is assumed: say what the system saw with --setting."
    return f"Wrote {folder}: {backend.name}, {SETTINGS[provenance.setting]}.{assumed}"


def _provenance(file: PredictionsFile, name: str | None, setting: str | None) -> Provenance:
    digest = sha256(file.path)
    # Only the user can put two files in one row, even if both are called predictions.jsonl.
    system = Identity(kind="predictions", settings={"name": name} if name else {"sha256": digest})
    return Provenance.new(
        **file.benchmark.describe(),
        model=system,
        subset=None,
        setting=setting or _usual_setting(file),
        setting_assumed=not setting,
        split=file.split.name,
        split_claims=len(file.split.claims),
        cites=file.cites,
        files=[file.split.source],
        predictions=file.path.name,
        predictions_sha256=digest,
        not_for_leaderboard=file.mark,
    )


def _usual_setting(file: PredictionsFile) -> Setting:
    if SAW_GOLD in file.mark:
        return Setting.GIVEN
    if file.benchmark.has_leaderboard:
        return Setting.OPEN
    return Setting.GIVEN if any(claim.pages for claim in file.split.claims) else Setting.UNSTATED
