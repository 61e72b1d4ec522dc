"""Reads what a model says of itself, without importing transformers."""

import json
from pathlib import Path
from typing import Any

from fv_harness._util.files import read_text
from fv_harness.models.pretrained import loading
from fv_harness.models.weights import hub_file


def model_json(name: str, file: str, revision: str | None = None) -> dict[str, Any] | None:
    """A JSON file of a model's folder or Hub repository, if it has that file."""
    with loading(name):
        path = Path(name, file)
        if not Path(name).is_dir():
            from huggingface_hub.errors import EntryNotFoundError

            try:
                path = hub_file(name, file, revision)
            except EntryNotFoundError:
                return None
        return dict(json.loads(read_text(path))) if path.is_file() else None
