"""The small MLP that turns the judges' four marks into the strong-to-weak reward."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from statistics import fmean

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from fv_harness._util.files import atomic_path
from fv_harness.training.teachers.base import Judgement

_MARKS, _HIDDEN = 4, 16
_STEPS, _LEARNING_RATE, _MARGIN_SCALE = 200, 1e-2, 10.0


def mean_marks(judgements: Sequence[Judgement]) -> list[float]:
    """Each mark's mean over the judges that gave it, from 0 to 1.

    A mark that nobody gave takes the mean of the others, which leaves it out of that mean.
    """
    columns = [
        [(mark - 1) / 4 for mark in marks if mark is not None] for marks in zip(*map(astuple, judgements), strict=True)
    ]
    mean = fmean(fmean(column) for column in columns if column)
    return [fmean(column) if column else mean for column in columns]


class Combiner(nn.Module):
    """The mean of the marks, plus a correction that is zero until it is fitted."""

    def __init__(self) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.hidden = nn.Linear(_MARKS, _HIDDEN)
            self.correction = nn.Linear(_HIDDEN, 1, bias=False)
        nn.init.zeros_(self.correction.weight)

    def forward(self, marks: Tensor) -> Tensor:
        """(answers, 4) to (answers,), not yet limited to [0, 1]."""
        # Measured from full marks, so that fitting cannot shift all rewards away from alpha.
        change = torch.tanh(self.hidden(marks)) - torch.tanh(self.hidden(torch.ones_like(marks)))
        combined: Tensor = marks.mean(dim=-1) + self.correction(change).squeeze(-1)
        return combined

    @torch.no_grad()
    def reward(self, marks: Sequence[float]) -> float:
        """One answer's reward, from 0 to 1."""
        return float(self(torch.tensor(marks)).clamp(0, 1))

    def fit(self, human: Sequence[Sequence[float]], wrong: Sequence[Sequence[float]]) -> None:
        """Learns to rank the marks of each human answer above those of the wrong sample paired with it."""
        optimizer = torch.optim.AdamW(self.parameters(), lr=_LEARNING_RATE)
        marks = torch.tensor([human, wrong])
        for _ in range(_STEPS):
            optimizer.zero_grad()
            rewards = self(marks)
            ranking = nn.functional.softplus(_MARGIN_SCALE * (rewards[1] - rewards[0])).mean()
            out_of_range = (rewards - rewards.clamp(0, 1)).abs().mean()
            (ranking + _MARGIN_SCALE * out_of_range).backward()
            optimizer.step()

    def save(self, path: Path) -> None:
        """Writes the weights as safetensors."""
        with atomic_path(path) as temporary:
            save_file(self.state_dict(), temporary, metadata={"version": "1"})

    @classmethod
    def load(cls, path: Path) -> "Combiner":
        """Reads what `save` wrote."""
        combiner = cls()
        combiner.load_state_dict(load_file(path))
        return combiner
