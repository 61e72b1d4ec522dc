"""`fv`, with accelerate's own FSDP code on CPU processes, for which it would otherwise choose DDP.

`--then` starts a further command in the same processes, as a launch takes longer than a tiny training.
"""

import itertools
import sys
from unittest.mock import patch

from accelerate import DistributedType, PartialState
from accelerate.state import AcceleratorState
from torch.distributed.fsdp import FSDPModule
from transformers import Trainer

from fv_harness.cli import main

start, step = AcceleratorState.__init__, Trainer.training_step


def start_with_fsdp(self, *args, fsdp_plugin=None, **kwargs):
    start(self, *args, fsdp_plugin=fsdp_plugin, **kwargs)
    if fsdp_plugin:
        self.distributed_type = PartialState._shared_state["distributed_type"] = DistributedType.FSDP
        self.fsdp_plugin = fsdp_plugin


def sharded_step(self, model, *args, **kwargs):
    assert isinstance(model, FSDPModule)
    return step(self, model, *args, **kwargs)


if __name__ == "__main__":
    AcceleratorState.__init__, Trainer.training_step = start_with_fsdp, sharded_step
    *earlier, last = (list(words) for then, words in itertools.groupby(sys.argv[1:], "--then".__eq__) if not then)
    with patch("torch.distributed.destroy_process_group"):
        failed = any(map(main, earlier))
    sys.exit(failed or main(last))
