"""How `verify` runs the pretrained parts on a CPU: from copies of their weights, packed in the chosen precision.

The copies lie outside the model, which therefore trains, moves and saves as if they were not there. They are made on
first use, and again whenever the weights' checksums have changed, so no way of editing a weight leaves them stale.

For `mrr_fv/two_cores` they take 0.8 GB in bfloat16 and 1.5 GB in float32. Other architectures, parts with adapters, and
GPUs run their own layers.
"""

import copy
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from transformers import BartForConditionalGeneration

from fv_harness.methods.mrr_fv.model.memory_encoder import MemoryEncoder
from fv_harness.models.checksum import checksum
from fv_harness.models.lean import LeanClassifier, Linear, supports

Module = TypeVar("Module", bound=nn.Module)

# For each pretrained part: what its copy was made from, and the copy.
_COPIES: WeakKeyDictionary[nn.Module, tuple[object, Any]] = WeakKeyDictionary()


class _PackedLinear(nn.Module):
    """Stands for an `nn.Linear`. Only the product is in `dtype`, so attention, sums and norms keep their precision."""

    def __init__(self, stock: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        bias = torch.zeros(stock.out_features) if stock.bias is None else stock.bias
        self.weight, self._dtype, self._linear = stock.weight, dtype, Linear(stock.weight, bias, dtype)

    def forward(self, states: Tensor) -> Tensor:
        return self._linear(states.to(self._dtype)).to(self.weight.dtype)


class _PackedGelu(_PackedLinear):
    """The same and the activation after it, for another `_PackedLinear` to read."""

    def forward(self, states: Tensor) -> Tensor:
        return self._linear(states.to(self._dtype), gelu=True)


def with_fast_parts(model: Module, dtype: torch.dtype) -> tuple[Module, bool]:
    """A stand-in for the model that shares its weights, for inference; and whether a part keeps the stock path."""
    stock = []

    def replace(module: nn.Module) -> nn.Module:
        if (backbone := module._modules.get("backbone")) is None:
            holds_one = any("backbone" in each._modules for each in module.modules())
            return _stand_in(module, replace) if holds_one else module
        twin: nn.Module = _stand_in(module, lambda child: child)
        if not _can_pack(backbone, dtype):
            _COPIES.pop(backbone, None)
            stock.append(backbone)
        elif isinstance(module, MemoryEncoder):
            twin.lean = _packed(backbone, dtype, _lean_classifier)
        elif isinstance(backbone, BartForConditionalGeneration):
            twin.backbone = _packed(backbone, dtype, _packed_bart)
        else:
            stock.append(backbone)
        return twin

    return _stand_in(model, replace), bool(stock)


def _stand_in(module: Module, replace: Callable[[nn.Module], nn.Module]) -> Module:
    """A shallow copy with its children replaced."""
    twin = copy.copy(module)
    twin._modules = {name: child if child is None else replace(child) for name, child in module._modules.items()}
    return twin


def _can_pack(backbone: Any, dtype: torch.dtype) -> bool:
    """Adapters and quantized layers are of other libraries' classes, and compute something else."""
    if not all(type(each).__module__.startswith(("torch.nn.modules.", "transformers.")) for each in backbone.modules()):
        return False
    if isinstance(backbone, BartForConditionalGeneration):
        return backbone.device.type == "cpu" and dtype in (torch.float32, torch.bfloat16)
    return supports(backbone.config.to_dict(), backbone.device, dtype)


def _packed(backbone: Any, dtype: torch.dtype, pack: Callable[[Any, torch.dtype], Any]) -> Any:
    # The classifier's word embeddings are half of its weights, and are read where they lie.
    uncopied = backbone.get_input_embeddings().weight if pack is _lean_classifier else None
    tensors = [each for each in (*backbone.parameters(), *backbone.buffers()) if each is not uncopied]
    source = dtype, list(map(checksum, tensors))
    if _COPIES.get(backbone, [None])[0] != source:
        _COPIES[backbone] = source, pack(backbone, dtype)
    return _COPIES[backbone][1]


def _packed_bart(bart: Any, dtype: torch.dtype) -> nn.Module:
    stacks = (bart.model.encoder, bart.model.decoder) if bart.config.activation_function == "gelu" else ()
    layers = [layer for stack in stacks for layer in stack.layers]
    fused: dict[nn.Module, nn.Module] = {layer.fc1: _PackedGelu(layer.fc1, dtype) for layer in layers}
    fused |= {layer.activation_fn: nn.Identity() for layer in layers}

    def replace(module: nn.Module) -> nn.Module:
        if module in fused:
            return fused[module]
        return _PackedLinear(module, dtype) if isinstance(module, nn.Linear) else _stand_in(module, replace)

    return replace(bart)


def _lean_classifier(classifier: Any, dtype: torch.dtype) -> LeanClassifier:
    config = classifier.config
    return LeanClassifier(config.to_dict(), classifier.state_dict().__getitem__, dtype, config.max_position_embeddings)
