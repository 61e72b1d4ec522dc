"""Evaluate and train fact verifiers. This file runs at every interpreter start, so it imports nothing until asked."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fv_harness.claims import Sentence
    from fv_harness.errors import FvError, RefusedClaimError
    from fv_harness.harness.evaluate import evaluate
    from fv_harness.runs.reading import load_run
    from fv_harness.runs.run import Run
    from fv_harness.texts.check import Checked, check
    from fv_harness.verifiers.inputs import Result
    from fv_harness.verifiers.loading import load_verifier
    from fv_harness.verifiers.protocol import LoadedVerifier, Verifier

__all__ = [
    "Checked",
    "FvError",
    "LoadedVerifier",
    "RefusedClaimError",
    "Result",
    "Run",
    "Sentence",
    "Verifier",
    "check",
    "evaluate",
    "load_run",
    "load_verifier",
]

_MODULES = {
    "Checked": "texts.check",
    "FvError": "errors",
    "LoadedVerifier": "verifiers.protocol",
    "RefusedClaimError": "errors",
    "Result": "verifiers.inputs",
    "Run": "runs.run",
    "Sentence": "claims",
    "Verifier": "verifiers.protocol",
    "check": "texts.check",
    "evaluate": "harness.evaluate",
    "load_run": "runs.reading",
    "load_verifier": "verifiers.loading",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
