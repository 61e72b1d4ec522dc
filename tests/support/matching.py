"""A verifier for the tests of texts."""

import os
import re

NEI = "NOT ENOUGH INFO"


def _words(text):
    return set(re.findall(r"\w+", text.lower()))


class Matching:
    """Supports a claim whose words one sentence holds. It refutes one about plants, and gives none on zebras."""

    def verify(self, claims, evidence):
        if os.environ.get("INTERRUPT_AT") in claims:
            raise KeyboardInterrupt
        return list(map(_result, claims, evidence))


def _result(claim, sentences):
    held = [each for each in sentences if _words(claim) <= _words(f"{each['title']} {each['text']}")]
    verdict = "SUPPORTS" if held else "REFUTES" if "plants" in claim else None if "Zebras" in claim else NEI
    return {"verdict": verdict, "evidence": (held or sentences)[:1]}
