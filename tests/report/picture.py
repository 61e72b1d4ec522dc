"""Renews docs/report.png, the first screen of a report: `python -m tests.report.picture RUN...`."""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from fv_harness.report.build import write_report
from tests.support.browser import launch
from tests.support.processes import ROOT

WIDTH = 1200

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        report = Path(scratch, "report.html")
        write_report(list(map(Path, sys.argv[1:])), [report])
        page = launch(playwright).new_page(offline=True, viewport={"width": WIDTH, "height": 800})
        page.goto(report.as_uri())
        box = page.locator("#summary").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 20}
        page.screenshot(path=ROOT / "docs" / "report.png", full_page=True, clip=clip)
