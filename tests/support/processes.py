"""Running real commands, and Python environments that lack our package."""

import os
import socket
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def run(*command, cwd=None, env=None, check=True):
    """Runs a command with `env` added to ours; a failure shows the end of its output."""
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=False
    )
    assert not check or result.returncode == 0, f"{result.stdout[-2000:]}\n{result.stderr[-6000:]}"
    return result


def environment_without(folder, *packages):
    """A virtual environment that links to every installed package but these. Returns its Python."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if entry.name != "__pycache__" and not any(package in entry.name for package in packages):
            (site / entry.name).symlink_to(entry)
    return folder / "bin" / "python"


def two_processes(config="two_cpus"):
    """The start of a command that runs on two CPU processes, which meet on a free port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path = ROOT / "fv_harness" / "training" / "accelerate" / f"{config}.yaml"
    return [BIN / "accelerate", "launch", "--config_file", path, "--main_process_port", port]
