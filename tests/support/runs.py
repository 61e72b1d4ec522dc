"""Real lm-eval run folders from scripted models that err in every way."""

import json
import random
import re

from fv_harness.claims import THREE_VERDICTS
from fv_harness.report.build import write_report
from tests.support.files import read_jsonl, write_jsonl
from tests.support.scripted import answer, evaluate, oracle


def fallible(claims, skill=0.7, silence=0.0, seed=0):
    """Answers from the gold with probability `skill`, and otherwise guesses, miscites or says nothing."""
    right = oracle(claims)

    def script(request):
        rng = random.Random(f"{seed} {request.doc['id']}")
        if rng.random() < silence:
            return None if request.request_type == "loglikelihood" else "I cannot tell."
        if rng.random() < skill:
            return right(request)
        verdict = rng.choice(list(THREE_VERDICTS))
        return verdict if request.request_type == "loglikelihood" else answer(verdict, *rng.sample(range(1, 4), 2))

    return script


def results_file(folder):
    (path,) = folder.rglob("results_*.json")
    return path


def edit_results(folder, change):
    results = json.loads(results_file(folder).read_text())
    change(results)
    results_file(folder).write_text(json.dumps(results))


def edit_samples(folder, change):
    (path,) = folder.rglob("samples_*.jsonl")
    write_jsonl(path, change(read_jsonl(path)))


def log_run(folder, tasks, script, model_args=None, **arguments):
    """Runs `tasks` into `folder`, as if with these `--model_args`. Returns the folder."""
    evaluate(tasks, script, output=folder, **({} if model_args is None else {"model_args": model_args}), **arguments)
    return folder


def own_claims_run(folder, rows, script, model_args=None, task="fv_custom"):
    """A run on the user's own claims."""
    claims = write_jsonl(folder.with_name(f"{folder.name}_data") / "claims.jsonl", rows)
    return log_run(folder, task, script, model_args, metadata={"fv_claims": str(claims)})


def edit_provenance(folder, **fields):
    def change(results):
        for config in results["configs"].values():
            config["metadata"]["provenance"].update(fields)

    edit_results(folder, change)
    return folder


def as_format_2(folder, **config):
    """Leaves the model to be told from lm-eval's `config`, which gets these values."""
    edit_results(folder, lambda results: results["config"].update(config))
    return edit_provenance(folder, format=2, model=None, package_version=None)


def markdown_report(*runs, suffix="md"):
    """The text of a report, which is written beside the first run."""
    path = runs[0].with_name(f"report.{suffix}")
    write_report(runs, [path])
    return path.read_text()


def table(markdown, title):
    """The first table whose title starts so, as a dict for each row."""
    block = re.search(rf"### {re.escape(title)}.*\n\n((?:\|.*\n)+)", markdown)[1]
    heads, _, *rows = [line[2:-2].split(" | ") for line in block.splitlines()]
    return [dict(zip(heads, row, strict=True)) for row in rows]


def value(cell):
    return float(cell.split()[0].strip("*").replace("−", "-"))
