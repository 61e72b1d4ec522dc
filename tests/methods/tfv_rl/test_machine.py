"""What a run refuses in its first minute."""

import weakref
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM, Qwen3Config

from fv_harness.errors import FvError
from fv_harness.methods.tfv_rl import dry_run
from fv_harness.methods.tfv_rl.config import LoraSettings, TfvRlConfig
from fv_harness.methods.tfv_rl.train.memory import stage_memory, training_bytes
from fv_harness.methods.tfv_rl.train.trainers import lora_config
from fv_harness.training.memory import GIB, check_memory
from fv_harness.training.recipe import find_recipe, load_config


def qwen3_8b(layers=36):
    sizes = {"hidden_size": 4096, "intermediate_size": 12288, "num_attention_heads": 32, "num_key_value_heads": 8}
    return Qwen3Config(vocab_size=151936, num_hidden_layers=layers, dtype="bfloat16", **sizes)


class PeakMemory(TorchDispatchMode):
    """The most bytes that tensors other than the model's own hold at one time."""

    def __init__(self, model):
        super().__init__()
        self.sizes = weakref.WeakKeyDictionary({each.untyped_storage(): 0 for each in model.parameters()})
        self.peak = 0

    def __torch_dispatch__(self, operation, _types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor):
                self.sizes.setdefault(each.untyped_storage(), each.untyped_storage().nbytes())
        self.peak = max(self.peak, sum(self.sizes.values()))
        return result


def test_the_estimate_for_a_training_step_is_just_above_its_peak_on_fake_tensors():
    shape, rows, tokens = qwen3_8b(layers=4), 2, 1984
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(shape)
        model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear")).train()
    model.activation_checkpointing_enable()
    with FakeTensorMode(allow_non_fake_inputs=True):
        for layer in model.modules():
            for store in (layer._parameters, layer._buffers):
                for name, value in store.items():
                    if value is not None:
                        fake = torch.empty(value.shape, dtype=value.dtype)
                        is_weight = store is layer._parameters
                        store[name] = torch.nn.Parameter(fake, value.requires_grad) if is_weight else fake
        body = model.get_base_model().model
        with PeakMemory(body) as memory:
            inputs = torch.empty(rows, tokens, shape.hidden_size, dtype=torch.bfloat16, requires_grad=True)
            masks = {"full_attention": None}
            body(inputs_embeds=inputs, attention_mask=masks, use_cache=False).last_hidden_state.sum().backward()
    assert 1 <= training_bytes(shape, rows * tokens, 2) / memory.peak < 1.3


@pytest.fixture
def card_of_24_gb(monkeypatch):
    """As an L4, the smallest of them, has it."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(qwen3_8b())
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda: SimpleNamespace(total_memory=22 * GIB))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=24 * GIB))

    def check(recipe, *changes, stages=("sft", "sample", "dpo", "export")):
        config = load_config(TfvRlConfig, find_recipe(recipe), changes)
        return list(check_memory(stage_memory(config, model, stages), "Lower it."))

    return check


def test_one_recipe_fits_the_8b_model_on_a_card_of_24_gb(card_of_24_gb):
    assert len(card_of_24_gb("tfv_rl/qwen3_8b_24gb")) == 5
    for stage in ("sample", "dpo", "grpo"):
        with pytest.raises(FvError, match=rf"{stage} needs about .* GiB on a GPU, which has 22.0"):
            card_of_24_gb("tfv_rl/qwen3_8b", stages=[stage])
    with pytest.raises(FvError, match=r"export needs about 32.* of the host's"):
        card_of_24_gb("tfv_rl/qwen3_8b_24gb", "export_dtype=float32")


def test_a_real_run_stops_before_any_stage_if_a_late_one_cannot_run(fresh, monkeypatch, capsys):
    assert fresh.train("dpo.arguments.lr_scheduler_type=steep") == 1
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=1000))
    assert fresh.train() == 1
    assert "of the host's memory" in capsys.readouterr().err
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    monkeypatch.setenv("FSDP_VERSION", "2")
    monkeypatch.setenv("FSDP_STATE_DICT_TYPE", "SHARDED_STATE_DICT")
    assert fresh.train() == 1
    assert "must have fsdp_state_dict_type: FULL_STATE_DICT" in capsys.readouterr().err
    assert not (fresh.output / "articles.jsonl").exists()


@pytest.mark.parametrize("tied", [True, False])
def test_embeddings_get_no_adapter_if_merging_it_would_change_the_output_layer(tied):
    shape = qwen3_8b(layers=1)
    shape.tie_word_embeddings = tied
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(shape)
    with pytest.raises(FvError, match="embed_tokens") if tied else nullcontext():
        assert lora_config(LoraSettings(targets="embed_tokens"), model).target_modules == {"embed_tokens"}


def test_a_gpu_without_a_compiler_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(dry_run, "find_spec", lambda _: True)
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(FvError, match="needs a C compiler"):
        dry_run._check_compiler()
