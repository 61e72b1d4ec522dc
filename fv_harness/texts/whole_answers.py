"""A benchmark's whole answer as one claim, for a verifier that judges single statements."""

from collections.abc import Sequence

from fv_harness.claims import Sentence, Verdict
from fv_harness.texts.check import Checked, Checking, Response
from fv_harness.texts.risk import FLAGGED_FROM
from fv_harness.verifiers.inputs import Result, read_sentences
from fv_harness.verifiers.nli.verifier import NliVerifier
from fv_harness.verifiers.protocol import Verifier

# Raised by any change to statements or to risk that can change a result.
VERSION = 1


def for_whole_answers(verifier: Verifier) -> Verifier:
    """An NLI verifier checks an answer as `fv.check` does. Any other gets it whole."""
    return ByStatements(verifier) if isinstance(verifier, NliVerifier) else verifier


class ByStatements:
    """Calls an answer supported where its risk is under the fitted threshold."""

    def __init__(self, verifier: Verifier) -> None:
        self._checking = Checking(verifier, progress=False, resume=False)

    def verify(
        self, claims: list[str], evidence: list[list[Sentence]] | None, questions: Sequence[str | None] = ()
    ) -> list[Result]:
        """A result for each answer, whose `reasoning` lists the statements that are not supported."""
        shown = map(read_sentences, evidence) if evidence else [None] * len(claims)
        asked = zip(claims, questions or [None] * len(claims), shown, strict=True)
        return list(map(_result, self._checking.checks([Response(n, *each) for n, each in enumerate(asked, 1)])))


def _result(checked: Checked) -> Result:
    claims = [each for each in checked["statements"] if "claim" in each]
    doubted = [each for each in claims if each["verdict"] != Verdict.SUPPORTS]
    other = Verdict.REFUTES if any(each["verdict"] == Verdict.REFUTES for each in doubted) else Verdict.NOT_ENOUGH_INFO
    cited = {(each["page"], each["line"]): each for claim in doubted or claims for each in claim.get("evidence", ())}
    passes = None if any(each["verdict"] is None for each in claims) else Verdict.SUPPORTS.value
    return Result(
        verdict=other.value if checked["risk"] >= FLAGGED_FROM else passes,
        probabilities={Verdict.SUPPORTS.value: 1 - checked["risk"], other.value: checked["risk"]},
        evidence=list(cited.values()),
        reasoning="\n".join(f"{each['verdict'] or 'No verdict'}: {each['claim']}" for each in doubted),
    )
