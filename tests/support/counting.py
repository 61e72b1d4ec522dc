"""A user's verifier that writes down what it is asked, and can fail at a claim. Neither changes its state."""

import os
import signal
from pathlib import Path

from fv_harness.errors import RefusedClaimError


def asked():
    """The claims that were answered since the last call."""
    path = Path(os.environ["ASKED"])
    claims = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return claims


class Constant:
    def __init__(self, verdict="SUPPORTS"):
        self.verdict = verdict

    def verify(self, claims, evidence):
        if os.environ.get("KILL_AT") in claims:
            os.kill(os.getpid(), signal.SIGKILL)
        if os.environ.get("FAIL_AT") in claims:
            raise KeyError("x")
        if any("too long" in claim for claim in claims):
            raise RefusedClaimError("Split it.")
        with Path(os.environ["ASKED"]).open("a") as file:
            file.writelines(f"{claim}\n" for claim in claims)
        return [{"verdict": self.verdict, "evidence": each[:1]} for each in evidence or [[]] * len(claims)]
