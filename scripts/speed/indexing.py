"""Measures indexing and search on HoVer's corpus, beside bm25s. Prints a JSON line a measure.

python scripts/speed/indexing.py --work runs/corpus-benchmark

The corpus is taken whole, as 40,000 of its pages (`small`), and as those joined a hundred to a page (`long`).
Indexes are kept in the work folder with their figures, so a second run repeats only the searches.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from multiprocessing import get_context
from pathlib import Path
from typing import Any

_JOBS = Path(__file__).with_name("corpus_jobs.py")
# After this many CPU seconds, a search of the smaller corpora stops. Recall is of the whole corpus alone.
_SECONDS = 8


def measured(command: Sequence[str | Path], environment: Mapping[str, str], given: str = "") -> tuple[str, Any]:
    """A command's output, and its time and peak resident memory, which counts the mapped files that it touched."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | dict(environment), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin
        assert process.stdout
        with process.stdin:
            process.stdin.write(given)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{Path(command[1]).name} failed")
    seconds = {"seconds": time.perf_counter() - start, "cpu_seconds": usage.ru_utime + usage.ru_stime}
    return output, seconds | {"peak_mb": usage.ru_maxrss * 1024 / 1e6}


def run(*job: Any, **environment: str) -> dict[str, float]:
    """The figures of one of `corpus_jobs.py`'s functions, with those of its process."""
    output, usage = measured([sys.executable, _JOBS], environment, json.dumps(job, default=str))
    return dict(json.loads(output) | usage)


def show(figures: Mapping[str, float], **labels: str) -> None:
    print(json.dumps(labels | {name: round(value, 1) for name, value in figures.items()}), flush=True)


def disk_mb(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*")) / 1e6


def compare(work: Path, sample: int, *, cores: bool) -> None:
    if not (work / "claims.json").exists():
        run("write_documents", work)
    claims = json.loads((work / "claims.json").read_text())
    for corpus in ("whole", "small", "long"):
        for system in ("ours", "bm25s"):
            folder, record = work / f"{corpus}-{system}", work / f"{corpus}-{system}.json"
            if not record.exists():
                for unfinished in (folder, folder.with_name(f".{folder.name}.partial")):
                    shutil.rmtree(unfinished, ignore_errors=True)
                figures = run("index", work / f"{corpus}.jsonl", folder, system)
                record.write_text(json.dumps(figures | {"disk_mb": disk_mb(folder)}))
            show(json.loads(record.read_text()), job="index", corpus=corpus, system=system)
        for retriever in ("bm25s", "bm25", "multihop"):
            system = "bm25s" if retriever == "bm25s" else "ours"
            seconds = 1e9 if corpus == "whole" else _SECONDS
            job = "search", work / f"{corpus}-{system}", retriever, claims[:sample], seconds
            figures = run(*job, OMP_NUM_THREADS="1")
            recall = ("all_gold_pages_at_25", "gold_sentences_at_10")[: 1 if system == "bm25s" else 2]
            kept = ("claims", "cpu_ms_a_claim", "peak_mb", *(recall if corpus == "whole" else ()))
            show({key: figures[key] for key in kept}, job=retriever, corpus=corpus, system=system)
    for label, environment in {"one": {"LOKY_MAX_CPU_COUNT": "1"}, "all": {}}.items() if cores else ():
        figures = run("search_as_a_task", work / "whole-ours", "multihop", claims, **environment)
        show({key: figures[key] for key in ("claims", "claims_a_second")}, job="task", cores=label)


def _generate(archive: Path, pages: int) -> None:
    from generated_corpus import write_fever_archive

    write_fever_archive(archive, pages)


def prepare_generated(work: Path, pages: int) -> None:
    """Runs `fv prepare` from an empty cache, on generated text in the format of FEVER's corpus."""
    data, cache = work / f"data-{pages}", work / f"cache-{pages}"
    archive = data / "fever" / "wiki-pages.zip"
    if not archive.exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        generator = get_context("spawn").Process(target=_generate, args=(archive, pages))
        generator.start()
        generator.join()
    claim = {"id": 1, "claim": "A claim.", "label": "NOT ENOUGH INFO"}
    archive.with_name("paper_dev.jsonl").write_text(json.dumps(claim))
    shutil.rmtree(cache, ignore_errors=True)
    command = Path(sys.executable).with_name("fv"), "prepare", "fever"
    _, usage = measured(command, {"FV_DATA_DIR": str(data), "FV_CACHE_DIR": str(cache)})
    show({"pages": pages, **usage, "disk_mb": disk_mb(cache / "corpora")}, job="prepare")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the documents and indexes")
    parser.add_argument("--claims", type=int, default=300, help="how many dev claims to search for")
    parser.add_argument("--cores", action="store_true", help="also time all dev claims on one core and on all")
    parser.add_argument("--pages", type=int, help="only index this many generated pages; FEVER has 5416537")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.pages:
        prepare_generated(args.work, args.pages)
    else:
        compare(args.work, args.claims, cores=args.cores)


if __name__ == "__main__":
    main()
