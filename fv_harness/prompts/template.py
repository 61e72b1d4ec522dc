"""A user's own prompt: a Jinja template over the claim and its numbered evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from fv_harness._util.files import read_text, sha256
from fv_harness.claims import PageSentence, one_line
from fv_harness.errors import FvError, first_line
from fv_harness.prompts.prompt import NO_EVIDENCE, PROMPT_BUDGET, Prompt, fit_prompt, numbered_lines

_VARIABLES = {"claim", "evidence", "speaker", "question"}
_OFFERED = "A template has claim, evidence, speaker and question; a sentence has number, title, text, page and line."


@dataclass(frozen=True)
class _Numbered:
    """A sentence, which prints as its line in our prompt."""

    number: int
    title: str
    text: str
    page: str
    line: int
    _printed: str

    def __str__(self) -> str:
        return self._printed


class _Evidence(tuple[_Numbered, ...]):
    """Sentences, which print as our prompt lists them."""

    def __str__(self) -> str:
        return "\n".join(map(str, self)) or NO_EVIDENCE

    def __getitem__(self, index: Any) -> Any:
        return _Evidence(tuple(self)[index]) if isinstance(index, slice) else super().__getitem__(index)


class PromptTemplate:
    """The template in a file, with the file's `name` and `sha256` for the run's record."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path).expanduser()
        source = read_text(self._path)
        self.name, self.sha256 = self._path.name, sha256(self._path)
        environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
        try:
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            reason = first_line(error.message)
            raise FvError(f"{self._path}, line {error.lineno}: not valid Jinja ({reason}). Mend that line.") from None
        self._uses = meta.find_undeclared_variables(environment.parse(source))
        if unknown := sorted(self._uses - _VARIABLES):
            raise FvError(f"{self._path} uses {', '.join(unknown)}, which a prompt is not given. {_OFFERED}")
        if "claim" not in self._uses:
            raise FvError(f"{self._path} never shows the claim. Add {{{{ claim }}}}.")

    def build(
        self,
        claim: str,
        evidence: Sequence[PageSentence] | None,
        *,
        speaker: str | None = None,
        question: str | None = None,
        budget: int = PROMPT_BUDGET,
    ) -> Prompt:
        """The prompt for one claim, fitted to `budget` as ours is. `None` for `evidence` asks closed book."""
        write = self.writer(claim, has_evidence=evidence is not None, speaker=speaker, question=question)
        return fit_prompt(claim, evidence or (), write, budget)

    def writer(
        self, claim: str, *, has_evidence: bool, speaker: str | None, question: str | None
    ) -> Callable[[Sequence[PageSentence]], str]:
        """What renders the claim with any choice of sentences."""
        if has_evidence and "evidence" not in self._uses:
            raise FvError(
                f"{self._path} never shows the evidence. Add {{{{ evidence }}}}, or run the task's _closed form."
            )

        texts = {"claim": one_line(claim), "speaker": one_line(speaker or ""), "question": one_line(question or "")}

        def write(shown: Sequence[PageSentence]) -> str:
            numbered = _numbered(shown) if has_evidence else ""
            try:
                return self._template.render(evidence=numbered, **texts)
            except Exception as error:  # A template's expressions can raise anything.
                raise FvError(
                    f"{self._path} fails on the claim {claim[:40]!r} ({first_line(error)}). {_OFFERED}"
                ) from None

        return write


def _numbered(shown: Sequence[PageSentence]) -> _Evidence:
    return _Evidence(
        _Numbered(number, one_line(sentence.title), one_line(sentence.text), *sentence.ref, line)
        for number, (sentence, line) in enumerate(zip(shown, numbered_lines(shown), strict=True), 1)
    )
