"""Times every way in that a user calls, on a small and a large input. Prints a Markdown table.

python scripts/speed/interfaces.py --work runs/interfaces [--rival PYTHON] [NAME ...]

Each figure is of one whole process, from a cold start, with no cached answers or search results. It needs FEVER,
HoVer, SciFact, VitaminC, HealthVer and FaithBench. `--rival` is the Python of another installation, to time too.
"""

import argparse
import csv
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable
from multiprocessing import Process
from pathlib import Path
from typing import Any, NamedTuple

from fv_harness._util.files import cache_dir
from fv_harness.benchmarks import BENCHMARKS
from fv_harness.benchmarks.evidence import documents
from fv_harness.claims import THREE_VERDICTS

_EVALUATE = """
import sys, fv_harness as fv
class Constant:
    def verify(self, claims, evidence):
        return [{"verdict": "SUPPORTS", "evidence": sentences[:1]} for sentences in evidence]
fv.evaluate(Constant(), sys.argv[1], output_path="out")
"""


class Job(NamedTuple):
    """A command, which runs in the work folder and may write to `out`."""

    name: str
    size: str
    command: str


_REPORT = "fv report {} --out out/report.html"
JOBS = [
    Job(
        "verify a claim",
        "3 sentences",
        "fv verify 'Owls eat plants.' --evidence 'Owls hunt.' 'They eat mice.' 'Oaks grow.'",
    ),
    Job("verify a claim", "FEVER's corpus", "fv verify 'The Danube flows into the Baltic Sea.' --corpus fever"),
    Job("verify a table", "10 HealthVer claims", "fv verify --claims claims_10.csv"),
    Job("verify a table", "200 HealthVer claims", "fv verify --claims claims_200.csv"),
    Job("verify a text", "1 FaithBench summary", "fv verify --text text_1.md --documents sources_1"),
    Job("verify a text", "20 FaithBench summaries", "fv verify --text text_20.md --documents sources_20"),
    Job("index", "20 files", "fv index sources_20 --out out"),
    Job("index", "SciFact's abstracts, as texts", "fv index abstracts.jsonl --out out"),
    Job("search", "The sample's corpus", "fv search 'Where does the Danube end?' --corpus sample"),
    Job("search", "FEVER's corpus", "fv search 'Where does the Danube end?' --corpus fever --retriever multihop"),
    Job("score", "200 HealthVer claims", "fv score custom predictions_200.csv --gold claims_200.csv"),
    Job("score", "All of VitaminC", "fv score vitaminc predictions_0.csv"),
    Job("report", "A run of 200 claims", _REPORT.format("run_200")),
    Job("report", "A run on all of VitaminC", _REPORT.format("run_0")),
    Job("evaluate", "The sample, constant answers", "python evaluate_constant.py fv_sample"),
    Job("evaluate", "All of VitaminC, constant answers", "python evaluate_constant.py vitaminc_fv"),
    Job("lm_eval's start", "The sample", "lm_eval --model dummy --tasks fv_sample --limit 1"),
    Job("lm_eval's start", "FEVER, open", "lm_eval --model dummy --tasks fever_fv_open --limit 1"),
    Job("train --dry-run", "SciFact", "fv train verifier/two_cores claims.benchmark=scifact --dry-run"),
    Job("train --dry-run", "HoVer's corpus", "fv train chain/hover --dry-run"),
]


def _write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def _with_evidence(name: str) -> list[tuple[Any, str]]:
    """A benchmark's claims in a seeded order, each with its evidence as one text."""
    split = BENCHMARKS[name].load_split()
    read = BENCHMARKS[name].document_reader(split)
    claims = random.Random(0).sample(list(split.claims), 200)
    return [(claim, " ".join(sentence.text for sentence in documents(claim, read))) for claim in claims]


def write_inputs(work: Path) -> None:
    rng, claims = random.Random(0), _with_evidence("healthver")
    rows = [
        ("id", "claim", "label", "evidence"),
        *((claim.id, claim.text, claim.label, text) for claim, text in claims),
    ]
    for count in (10, 200):
        _write_csv(work / f"claims_{count}.csv", rows[: count + 1])
    whole = BENCHMARKS["vitaminc"].load_split().claims
    for name, answered in {"200": [claim for claim, _ in claims], "0": whole}.items():
        answers = ((claim.id, rng.choice(THREE_VERDICTS)) for claim in answered)
        _write_csv(work / f"predictions_{name}.csv", [("id", "label"), *answers])
    summaries = list({source: claim.text for claim, source in _with_evidence("faithbench")}.items())
    for count in (1, 20):
        (work / f"sources_{count}").mkdir()
        for number, (source, _) in enumerate(summaries[:count]):
            (work / f"sources_{count}" / f"{number}.txt").write_text(source, encoding="utf-8")
        (work / f"text_{count}.md").write_text("\n\n".join(text for _, text in summaries[:count]), encoding="utf-8")
    pages = BENCHMARKS["scifact"].corpus().pages()
    records = ({"id": page.id, "text": " ".join(each.text for each in page.sentences)} for page in pages)
    (work / "abstracts.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    for name in ("fever", "sample"):
        (work / name).symlink_to(BENCHMARKS[name].corpus().path)
    BENCHMARKS["hover"].corpus()
    (work / "evaluate_constant.py").write_text(_EVALUATE)


def measure(command: str, python: Path, work: Path) -> str:
    """Seconds by the clock and of the processor, and peak memory. Only downloads and corpora are cached."""
    for name in ("out", "cache"):
        shutil.rmtree(work / name, ignore_errors=True)
    for kept in (path for name in ("corpora", "downloads") for path in cache_dir().glob(f"{name}/[!.]*")):
        link = work / "cache" / kept.relative_to(cache_dir())
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(kept)
    program, *arguments = shlex.split(command)
    environment, start = os.environ | {"FV_CACHE_DIR": str(work / "cache")}, time.perf_counter()
    with (work / "output.txt").open("w") as log:
        process = subprocess.Popen(
            [python.with_name(program), *arguments], cwd=work, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed: see {work / 'output.txt'}.")
    seconds = time.perf_counter() - start
    return f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f}), {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="time only the rows whose name holds one of these")
    parser.add_argument("--work", type=Path, required=True, help="a folder for the inputs")
    parser.add_argument("--rival", type=Path, metavar="PYTHON")
    args = parser.parse_args()
    work, pythons = args.work.absolute(), [Path(sys.executable), *([args.rival.absolute()] if args.rival else [])]
    if not (work / "evaluate_constant.py").exists():
        work.mkdir(parents=True)
        # A child inherits its parent's peak memory, so the inputs are read in a process of their own.
        (writer := Process(target=write_inputs, args=[work])).start()
        writer.join()
        # The rival makes the runs, since a release opens those of an earlier one.
        measure("fv score custom predictions_200.csv --gold claims_200.csv --out run_200", pythons[-1], work)
        measure("fv score vitaminc predictions_0.csv --out run_0", pythons[-1], work)
    heads = ["Way in", "Input", "Seconds (of the processor), peak memory", "The rival"][: 2 + len(pythons)]
    print(f"| {' | '.join(heads)} |\n|{' --- |' * len(heads)}", flush=True)
    for job in JOBS:
        if not args.names or any(name in job.name for name in args.names):
            figures = [measure(job.command, python, work) for python in pythons]
            print(f"| {' | '.join([job.name, job.size, *figures])} |", flush=True)


if __name__ == "__main__":
    main()
