"""Times the report on 20,000 generated claims, beside one `pandas.DataFrame.to_html` table of the same answers.

Run it as `python -m tests.report.benchmark_page`.
"""

import os
import random
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas
from playwright.sync_api import sync_playwright

from fv_harness.benchmarks import BENCHMARKS
from fv_harness.runs.reading import read_runs
from tests.support.browser import launch
from tests.support.files import fever_claim, write_fever
from tests.support.processes import BIN, run
from tests.support.runs import fallible, log_run

CLAIMS = 20_000
RNG = random.Random(0)
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def words(count):
    return " ".join(f"w{RNG.randrange(50_000)}" for _ in range(count))


def make_run(folder):
    os.environ.update(FV_DATA_DIR=str(folder), FV_CACHE_DIR=str(folder / "cache"))
    pages = {f"Page_{n}": f"0\t{words(25)}" for n in range(CLAIMS)}
    claims = [
        fever_claim(n, text[2:40], RNG.choice(["SUPPORTS", "REFUTES"]), [(page, 0)])
        for n, (page, text) in enumerate(pages.items())
    ]
    write_fever(folder, claims, pages)
    script = fallible(BENCHMARKS["fever"].load_split().claims)
    return log_run(folder / "run", "fever_fv_open", lambda request: f"{words(80)}\n{script(request)}")


@contextmanager
def timing(name):
    start = time.perf_counter()
    yield
    print(f"{name}: {time.perf_counter() - start:.2f} s", flush=True)


def main(folder):
    logs = folder / "run" if (folder / "run").exists() else make_run(folder)
    with timing("fv report"):
        run(BIN / "fv", "report", logs, "--out", folder / "report.html")
    cases = read_runs([logs])[0].evaluations[0].cases
    rows = [(case.claim.text, [each.text for each in case.sentences], case.prediction.reasoning) for case in cases]
    pandas.DataFrame(rows).to_html(folder / "pandas.html")
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for name in ("pandas.html", "report.html"):
            page = browser.new_page(offline=True)
            with timing(f"open {name} ({(folder / name).stat().st_size / 1e6:.0f} MB)"):
                page.goto((folder / name).as_uri(), timeout=0)
                page.evaluate(PAINTED)
        with timing("filter"):
            page.select_option("[name=outcome]", "Wrong verdict")
            page.evaluate(PAINTED)
        with timing("search"):
            page.fill("[name=search]", "w123")
            page.evaluate(PAINTED)


if __name__ == "__main__":
    # A folder as the argument keeps the run for next time.
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
