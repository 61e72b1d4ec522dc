"""Where models run, and in which precision that device is fast."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch.nn.attention import SDPBackend

T = TypeVar("T")

# All but cuDNN's, which builds a plan for each new shape, and so stalls work whose shapes keep changing.
ANY_SHAPE_ATTENTION = [
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.OVERRIDEABLE,
    SDPBackend.MATH,
]


def best_device() -> torch.device:
    """The GPU if there is one, and otherwise the CPU."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def map_on_cores(forward: Callable[[T], torch.Tensor], batches: Sequence[T]) -> list[torch.Tensor]:
    """Runs batches side by side, and divides torch's threads among them.

    Threads that share a batch spin while they wait for each other, after each of thousands of small operations.
    """
    threads = torch.get_num_threads()
    if (workers := min(threads, len(batches))) < 2:
        return list(map(forward, batches))
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            return list(pool.map(forward, batches))
    finally:
        torch.set_num_threads(threads)  # Threads that start later take the number that was set last.


def has_bfloat16(device: str | torch.device) -> bool:
    """Whether torch can use bfloat16 instructions here. Without them it is emulated, and far slower than float32."""
    if (kind := torch.device(device).type) == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # On a CPU they are reached through oneDNN, which a build may lack, and which can be kept to older instructions.
    if kind != "cpu" or not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        return False
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def choose_dtype(dtype: str | torch.dtype, device: str | torch.device) -> torch.dtype:
    """The named precision; for `auto`, the one in which the device is fastest."""
    if dtype == "auto":
        return torch.bfloat16 if has_bfloat16(device) else torch.float32
    chosen: torch.dtype = getattr(torch, precision_name(dtype))
    return chosen


def precision_name(dtype: str | torch.dtype) -> str:
    """As runs record it: `bfloat16`."""
    return str(dtype).removeprefix("torch.")
