"""The hosted verifier against `transformers serve`, where test_hosted.py has a mock."""

import socket
import subprocess
import time

import pytest

import fv_harness as fv
from tests.support.processes import BIN
from tests.support.tiny_qwen import save_tiny_qwen


def test_a_served_model_answers_as_it_does_in_this_process(tmp_path, data_dir):
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    folder, asked = str(save_tiny_qwen(tmp_path / "model")), ("Owls hunt.", ["Owls hunt mice."])
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [
        BIN / "transformers",
        "serve",
        folder,
        "--host",
        address[0],
        "--port",
        str(address[1]),
        "--device",
        "cpu",
    ]
    with subprocess.Popen(command) as server:
        try:
            local = fv.load_verifier(folder, max_new_tokens=8, device="cpu").verify(*asked)
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(address):
                        break
                time.sleep(0.1)
            settings = {"base_url": f"http://{address[0]}:{address[1]}/v1", "max_new_tokens": 8}
            bare, chat = (fv.load_verifier(folder, chat=chat, **settings) for chat in (False, True))
            assert bare.verify(*asked) == local
            assert chat.verify(*asked)["reasoning"]
        finally:
            server.terminate()
    assert chat.usage["prompt_tokens"] > bare.usage["prompt_tokens"] > bare.usage["completion_tokens"] == 8
