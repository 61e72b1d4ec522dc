"""The check on every score that is about to be compared."""

from torch import Tensor

from fv_harness.errors import FvError


def checked(values: Tensor) -> Tensor:
    """Refuses a NaN, as it would lose every comparison and so pass for an answer."""
    if values.isnan().any():
        raise FvError("The model's output is not a number. Its weights are damaged, or its training diverged.")
    return values
