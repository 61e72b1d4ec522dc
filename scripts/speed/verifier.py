"""Times a verifier beside that of another checkout, in CPU seconds on one thread, with no cached results.

    python scripts/speed/verifier.py OTHER_CHECKOUT/.venv/bin/python

    claims  Claims a second on each benchmark, search and selector included, and the peak memory
    cold    One claim through `fv verify`, from the start of the process
    rate    The large classifier's arithmetic, beside a plain matrix product and sentence-transformers' CrossEncoder

Ours runs in its default precision and in float32, which is the default of a processor without bfloat16. `--isa avx2`
also keeps both checkouts to the instructions of an older one. Each measure is a process of its own: this file again,
which in the other checkout imports only what every release has.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

Job = dict[str, Any]

_SPLITS = {"fever": "paper_dev", "hover": "dev", "scifact": "dev", "wice": "test"}
_PARTS = ("claims", "cold", "rate")
_BATCH, _SENTENCES = 32, 10
# Other claims come first, untimed. Ours gets enough to load its large classifier, and for oneDNN to compile its shapes.
_WARM_UP = {"other": 1, "ours": 16}
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
_OWLS = ["Most owls hunt after dark.", "They eat mice and other small mammals.", "The oak is a tree."]
# The small classifier is sure of the first, and hands the second to the large one.
_COLD_CLAIMS = {"A clear claim": "Owls eat only plants.", "A doubtful claim": "Owls eat rabbits."}


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def time_claims(job: Job) -> Job:
    """Each benchmark's CPU seconds, and the process's peak memory in GB."""
    import fv_harness as fv
    from fv_harness.retrieval.retriever import Corpus, open_retriever, sentence_fields

    verifier: Any = fv.load_verifier(job["model"], **job["options"])

    def verify(data: Job, rows: Sequence[Job]) -> None:
        search = data["corpus"] and open_retriever(data["retriever"], Corpus(Path(data["corpus"])))
        for start in range(0, len(rows), _BATCH):
            claims = [row["claim"] for row in rows[start : start + _BATCH]]
            evidence = [row["evidence"] for row in rows[start : start + _BATCH]]
            if search and getattr(verifier, "searches_corpus", True):
                verifier.verify(claims, corpus=data["corpus"])
                continue
            if search:
                evidence = [list(map(sentence_fields, search(claim, _SENTENCES))) for claim in claims]
            verifier.verify(claims, evidence, **({"by_page": True} if data["by_page"] else {}))

    seconds: dict[str, float] = {}
    for name, data in job["benchmarks"].items():
        verify(data, data["warm_up"][: job["warm_up"]])
        seconds[name] = _seconds(partial(verify, data, data["rows"]))
    return {"seconds": seconds, "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}


def time_rate(job: Job) -> Job:
    """GFLOP/s. A pair counts two operations for each token and each weight of the layers, however it is computed."""
    import torch
    from sentence_transformers import CrossEncoder as Rival

    from fv_harness.models.cross_encoder import CrossEncoder
    from fv_harness.models.lean import Linear
    from fv_harness.models.weights import LARGE_NLI, pinned

    pairs, dtype = [(first, second) for first, second in job["pairs"]], getattr(torch, job["dtype"])
    ours = CrossEncoder(LARGE_NLI, dtype=dtype, device="cpu")
    rival = Rival(LARGE_NLI, revision=pinned(LARGE_NLI), device="cpu", model_kwargs={"dtype": dtype})
    width, inner, layers = (ours.config[key] for key in ("hidden_size", "intermediate_size", "num_hidden_layers"))
    tokens = sum(len(each["input_ids"]) for each in ours.encode(pairs))
    readers: dict[str, Callable[..., object]] = {
        "Our classifier": ours.logits,
        "CrossEncoder": partial(rival.predict, batch_size=8),
    }
    rates = {}
    for name, read in readers.items():
        read(pairs[:1])
        rates[name] = 2 * tokens * layers * (4 * width + 2 * inner) * width / _seconds(partial(read, pairs)) / 1e9
    states, weight = torch.randn(1024, width, dtype=dtype), torch.randn(inner, width, dtype=dtype)
    products = {
        "A plain product": partial(torch.nn.functional.linear, states, weight),
        "A product packed for oneDNN": partial(Linear(weight, torch.zeros(inner), dtype), states),
    }
    for name, product in products.items():
        rates[name] = 2 * len(states) * weight.numel() / min(_seconds(product) for _ in range(10)) / 1e9
    return rates


def _sample(name: str, count: int, seed: int) -> Job:
    from fv_harness.benchmarks import BENCHMARKS
    from fv_harness.benchmarks.evidence import documents
    from fv_harness.claims import sentence_fields

    benchmark, spare = BENCHMARKS[name], _WARM_UP["ours"]
    split = benchmark.load_split(_SPLITS[name])
    corpus, read = benchmark.corpus() if benchmark.corpus_file else None, benchmark.document_reader(split)
    rows = [
        {"claim": claim.text, "evidence": [] if corpus else list(map(sentence_fields, documents(claim, read)))}
        for claim in random.Random(seed).sample(list(split.claims), min(spare + count, len(split.claims)))
    ]
    search = {"corpus": corpus and str(corpus.path.resolve()), "retriever": benchmark.retriever}
    return search | {"by_page": benchmark.judges_pages, "warm_up": rows[:spare], "rows": rows[spare:]}


def _run(arguments: Sequence[str], isa: str | None, given: str = "") -> str:
    """Away from either checkout, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"FV_CACHE_DIR": folder, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        settings |= {"TOKENIZERS_PARALLELISM": "false", "CUDA_VISIBLE_DEVICES": ""} | (_AVX2 if isa else {})
        done = subprocess.run(
            arguments, input=given, env=os.environ | settings, cwd=folder, capture_output=True, text=True, check=False
        )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def _measure(python: str, function: Callable[[Job], Job], job: Job, isa: str | None) -> Job:
    command = [python, "-P", str(Path(__file__).resolve()), "--measure", function.__name__]
    return dict(json.loads(_run(command, isa, json.dumps(job)).splitlines()[-1]))


def _table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(*(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows)), "", sep="\n", flush=True)


def _report_claims(args: argparse.Namespace, dtypes: Sequence[str]) -> None:
    from yaml import safe_load

    pairs = (each.split("=", 1) for each in args.model_args.split(",") if each)
    options = {key: safe_load(value) for key, value in pairs}
    benchmarks = {name: _sample(name, args.claims, args.seed) for name in args.benchmarks}
    model = str(Path(args.model).resolve()) if args.model and Path(args.model).exists() else args.model
    job = {"model": model, "benchmarks": benchmarks}
    other = _measure(args.other, time_claims, job | {"options": options, "warm_up": _WARM_UP["other"]}, args.isa)
    jobs = (job | {"options": options | {"dtype": dtype}, "warm_up": _WARM_UP["ours"]} for dtype in dtypes)
    ours = [_measure(sys.executable, time_claims, each, args.isa) for each in jobs]
    rows = []
    for name, data in benchmarks.items():
        count, theirs, own = len(data["rows"]), other["seconds"][name], [each["seconds"][name] for each in ours]
        cells = (f"{count / seconds:.2f} ({theirs / seconds:.1f} times)" for seconds in own)
        rows.append([f"{name}, {count} claims", f"{count / theirs:.2f}", *cells])
    rows.append(["Peak memory, GB", *(f"{each['memory']:.2f}" for each in (other, *ours))])
    _table(["Claims a CPU second", "The other", *(f"Ours, {dtype}" for dtype in dtypes)], rows)


def _report_cold(args: argparse.Namespace) -> None:
    def best(python: str, claim: str) -> str:
        times = []
        for _ in range(2):
            before = os.times()
            _run([python, "-m", "fv_harness", "verify", claim, "--evidence", *_OWLS], args.isa)
            _, _, user, system, wall = (after - start for after, start in zip(os.times(), before, strict=True))
            times.append((user + system, wall))
        return "{:.1f} ({:.1f})".format(*min(times))

    rows = [[name, best(args.other, claim), best(sys.executable, claim)] for name, claim in _COLD_CLAIMS.items()]
    _table(["From a cold start: CPU seconds (wall)", "The other", "Ours"], rows)


def _report_rate(args: argparse.Namespace, dtypes: Sequence[str]) -> None:
    from fv_harness.claims import with_title
    from fv_harness.corpus.store import Corpus
    from fv_harness.retrieval.search import retrieve

    data = _sample("fever", args.claims, args.seed)
    corpus, claims = Corpus(Path(data["corpus"])), [row["claim"] for row in data["rows"]]
    found = (retrieve(corpus, claim, 2).sentences for claim in claims)
    pairs = list(zip((" ".join(with_title(s.title, s.text) for s in own) for own in found), claims, strict=True))
    rates = [_measure(sys.executable, time_rate, {"pairs": pairs, "dtype": dtype}, args.isa) for dtype in dtypes]
    rows = [[name, *(f"{each[name]:.0f}" for each in rates)] for name in rates[0]]
    _table([f"GFLOP/s, {len(pairs)} FEVER pairs", *dtypes], rows)


def main() -> None:
    """Prints a table for each part."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=lambda path: str(Path(path).absolute()), help="the other checkout's Python")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, help="default: all; with --model, claims")
    parser.add_argument("--benchmarks", nargs="+", choices=list(_SPLITS), default=list(_SPLITS))
    parser.add_argument("--claims", type=int, default=_BATCH, metavar="N", help="of each; 100 give a steadier figure")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", help="a folder or Hub id, in place of the default verifier")
    parser.add_argument("--model-args", default="", metavar="KEY=VALUE,...", help="for both checkouts")
    parser.add_argument("--isa", choices=["avx2"])
    args = parser.parse_args()

    from fv_harness.models.devices import has_bfloat16

    dtypes = ["bfloat16", "float32"] if has_bfloat16("cpu") and not args.isa else ["float32"]
    parts = args.parts or (_PARTS[:1] if args.model else _PARTS)
    if "claims" in parts:
        _report_claims(args, dtypes)
    if "cold" in parts:
        _report_cold(args)
    if "rate" in parts:
        _report_rate(args, dtypes)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps({"time_claims": time_claims, "time_rate": time_rate}[sys.argv[2]](json.load(sys.stdin))))
    else:
        main()
