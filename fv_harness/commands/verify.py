"""`fv verify`."""

import argparse
import json
from typing import Any

from fv_harness.corpus.published import open_corpus
from fv_harness.errors import FvError
from fv_harness.verify_io import read_verify_input


def add_parser(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("verify", help="verdict, evidence and reasoning for one claim")
    parser.add_argument("claim")
    parser.add_argument("--model", required=True, help="an MRR-FV or TFV-RL model: its folder or Hub id")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--corpus", metavar="DIR", help="a corpus to search, from `fv index` or `fv prepare`")
    source.add_argument("--evidence", action="append", metavar="SENTENCE", help="may be given several times")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    read_verify_input(args.claim, args.evidence)  # Refuses an empty claim before a model is loaded.
    corpus = open_corpus(args.corpus) if args.corpus else None
    from fv_harness.verifying import verify

    try:
        result = verify(args.claim, args.model, args.evidence, corpus)
    except ModuleNotFoundError as error:
        raise FvError(f"{args.model} needs {error.name}. Install fv_harness with its mrr-fv extra.") from None
    print(json.dumps(result) if args.json else _as_text(result))


def _as_text(result: dict[str, Any]) -> str:
    lines = [f"Verdict: {result['verdict'] or 'none given'}"]
    if "probabilities" in result:
        lines.append(", ".join(f"{verdict} {share:.3f}" for verdict, share in result["probabilities"].items()))
    lines.append("Evidence:" if result["evidence"] else "Evidence: none cited")
    lines += [f"  [{each['page']}, {each['line']}] {each['text']}" for each in result["evidence"]]
    hops = [
        f"{n}. {hop['query']} -> [{hop['page']}, {hop['line']}]" for n, hop in enumerate(result.get("chain", ()), 1)
    ]
    steps = hops or result.get("reasoning", "").splitlines()
    return "\n".join([*lines, *["Reasoning:"] * bool(steps), *(f"  {step}" for step in steps)])
