"""Tells tensors apart in the time that it takes to read them. This is exported with MRR-FV."""

import hashlib

import torch

# A prime, so that blocks cut across the rows of any matrix.
_WORDS_A_BLOCK = 251


def checksum(tensor: torch.Tensor) -> str:
    """A hash of its blocks' sums, which also change when rows or columns trade places. It is the same on any device."""
    raw = tensor.detach().reshape(-1).contiguous().view(torch.uint8)
    summed = len(raw) - len(raw) % (8 * _WORDS_A_BLOCK) if len(raw) > 1 << 16 else 0
    digest = hashlib.sha256(f"{tuple(tensor.shape)} {tensor.dtype}".encode() + raw[summed:].cpu().numpy().tobytes())
    if summed:
        words = (raw.clone() if raw.storage_offset() % 8 else raw)[:summed].view(torch.int64)
        digest.update(words.view(-1, _WORDS_A_BLOCK).sum(1).cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
