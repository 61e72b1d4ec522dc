"""Whether each stage of a run fits in the GPU's memory and the host's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import psutil
import torch

from fv_harness.errors import FvError

GIB = 2**30


@dataclass(frozen=True)
class Memory:
    """Bytes for one stage: on each GPU, if the run has any, and at least on the host."""

    gpu: float
    host: float


def check_memory(stages: Mapping[str, Memory], remedy: str, *, refuse: bool = True) -> Iterator[str]:
    """A line for the machine and one for each stage. `remedy` says how to need less of a GPU's memory."""
    host = psutil.virtual_memory().total
    gpu = torch.cuda.get_device_properties().total_memory if torch.cuda.is_available() else None
    card = f"{gpu / GIB:.1f} GiB on a GPU" if gpu else "no GPU"
    yield f"Memory, estimated: this machine has {card}, and {host / GIB:.1f} GiB on the host"
    for name, needed in stages.items():
        yield f"  {name:12}{needed.gpu / GIB:5.1f} GiB on a GPU, {needed.host / GIB:5.1f} GiB on the host"
    for name, needed in stages.items() if refuse else ():
        if gpu and needed.gpu > gpu:
            raise FvError(
                f"{name} needs about {needed.gpu / GIB:.1f} GiB on a GPU, which has {gpu / GIB:.1f}. {remedy}"
            )
        if needed.host > host:
            raise FvError(
                f"{name} needs about {needed.host / GIB:.1f} GiB of the host's memory, which is {host / GIB:.1f}. "
                "Use a larger machine, or a smaller model or precision."
            )
