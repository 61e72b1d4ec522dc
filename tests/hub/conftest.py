import json
from contextlib import contextmanager

import pytest
from huggingface_hub import constants

from tests.support.tiny_mrr_fv import save_tiny_mrr_fv
from tests.support.tiny_qwen import save_tiny_qwen, save_tiny_tfv_rl

MRR_FV_TRAINING = {
    "format": 1,
    "method": "mrr_fv",
    "base_models": ["facebook/bart-base", "cross-encoder/nli-deberta-v3-small"],
    "data": [{"name": "hover", "split": "train", "records": 1845, "standing": "unofficial"}],
    "teacher": "a test's teacher",
    "config": {},
}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with a tiny `mrr_fv`, a tiny `tfv_rl`, and the latter's `base`."""
    folder = tmp_path_factory.mktemp("models")
    save_tiny_tfv_rl(folder / "tfv_rl", save_tiny_qwen(folder / "base"))
    (save_tiny_mrr_fv(folder / "mrr_fv") / "training.json").write_text(json.dumps(MRR_FV_TRAINING))
    return folder


@pytest.fixture(scope="session")
def logged_in_to():
    """Points this process's uploads at a stand-in for the Hub."""

    @contextmanager
    def point_at(hub):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(constants, "ENDPOINT", hub.url)
            patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
            patch.setattr(constants, "HF_TOKEN_PATH", str(hub.root / "no_token"))
            patch.setenv("HF_TOKEN", hub.env["HF_TOKEN"])
            yield hub

    return point_at


@pytest.fixture
def hub(hub, logged_in_to):
    with logged_in_to(hub):
        yield hub
