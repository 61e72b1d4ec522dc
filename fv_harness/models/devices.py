"""Where models run, and in which precision that device is fast."""

import torch
from torch.nn.attention import SDPBackend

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


def has_bfloat16(device: str | torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Without them it is emulated, and far slower than float32."""
    if (kind := torch.device(device).type) == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return kind == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def choose_dtype(dtype: str | torch.dtype, device: str | torch.device) -> torch.dtype:
    """The named precision; for `auto`, the one in which the device is fastest."""
    if dtype == "auto":
        return torch.bfloat16 if has_bfloat16(device) else torch.float32
    chosen: torch.dtype = getattr(torch, precision_name(dtype))
    return chosen


def precision_name(dtype: str | torch.dtype) -> str:
    """As runs record it: `bfloat16`."""
    return str(dtype).removeprefix("torch.")
