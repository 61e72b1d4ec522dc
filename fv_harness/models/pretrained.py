"""Naming pretrained models, and one message for those that do not load."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fv_harness.errors import FvError, first_line


def public_name(model: str) -> str:
    """A Hub id as it is; of a folder only its name, as its path is no business of a card."""
    path = Path(model)
    return path.resolve().name if path.is_absolute() or path.exists() else model


def adapter_error(name: str) -> FvError:
    """For an adapter that was given in a model's place. It says how to make a whole model of it."""
    return FvError(
        f"{name} is an adapter, which is not a whole model. Merge it with peft's merge_and_unload(), "
        "save that model and its tokenizer in a folder, and give the folder."
    )


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Turns a failure to load `model` in the block into one line."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = first_line(error)
        raise FvError(f"Cannot load the model {model}: {cause}. Give a Hub id or a model's folder.") from None
