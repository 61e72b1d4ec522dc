"""Measures intention shift: the cosine of each hop's query with the claim, compressed and concatenated.

python scripts/measure/mrr_fv_shift.py MODEL hover --limit 200

The learned stop is overridden, so that each hop's row covers the same claims.
"""

import argparse
import json
import random
import sys

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.errors import exit_status
from fv_harness.methods.mrr_fv.assembly import load_model
from fv_harness.methods.mrr_fv.intention_shift import intention_shift
from fv_harness.models.devices import best_device
from fv_harness.models.embedder import Embedder
from fv_harness.models.weights import EMBEDDER

_NEVER_STOP = -99.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--split", help="default: the one that the tasks use")
    parser.add_argument("--limit", type=int, help="a seeded sample of the claims")
    parser.add_argument("--embedder", default=EMBEDDER)
    args = parser.parse_args()
    benchmark = BENCHMARKS[args.benchmark]
    claims = [claim.text for claim in benchmark.load_split(args.split).claims]
    random.Random(0).shuffle(claims)
    model = load_model(args.model, stop_bias=_NEVER_STOP).to(best_device())
    embedder = Embedder(args.embedder)
    rows = intention_shift(
        model, claims[: args.limit], benchmark.corpus().path, lambda texts: embedder.embed([texts])[0]
    )
    print("\n".join(map(json.dumps, rows)))


if __name__ == "__main__":
    sys.exit(exit_status("mrr_fv_shift.py", main))
