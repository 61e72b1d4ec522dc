"""The Chromium on PATH, with its background networking off."""

import shutil

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


def launch(playwright):
    executable = shutil.which("chromium")
    assert executable, "The report's tests need chromium on PATH."
    return playwright.chromium.launch(executable_path=executable, args=[*QUIET.split(), "--disable-sync"])
