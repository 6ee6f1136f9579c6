"""Keeping rounding far below what tells prompts apart.

Prompts that differ in a few tokens have nearly the same hidden states, so arithmetic in 16 bits can
lose most of the difference.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from symprobe.support.arrays import Floats
from symprobe.support.errors import SymprobeError

SHORT = (torch.bfloat16, torch.float16)
MOST_ERROR = 0.1  # of the distance between states, and so 1% of their variance


class InFloat32(TorchFunctionMode):
    """Widens the operands of each operation, so that weights can stay in 16 bits."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return func(*_wide(tuple(args)), **{key: _wide(own) for key, own in (kwargs or {}).items()})


def _wide(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_wide, value))
    if isinstance(value, Tensor) and value.dtype in SHORT:
        return value.float()
    return torch.float32 if isinstance(value, torch.dtype) and value in SHORT else value


def arithmetic_of(model: Any) -> tuple[torch.dtype, AbstractContextManager[Any]]:
    """What the model computes in, within that context. Quantised kernels cannot be widened."""
    if model.dtype in SHORT and not getattr(model.config, "quantization_config", None):
        return torch.float32, InFloat32()
    return model.dtype, nullcontext()


def spread(states: Floats) -> Floats:
    """From (layers, prompts, units), each layer's root mean square distance from its mean."""
    return np.sqrt([layer.var(axis=0, dtype=float).sum() for layer in states])


@contextmanager
def rounding_afresh(model: Any) -> Iterator[None]:
    """Moves the embeddings by their last bit, after which every later sum rounds differently."""

    def nudged(_: Any, __: Any, embedded: Tensor) -> Tensor:
        return embedded * (1 + torch.finfo(embedded.dtype).eps)

    with model.get_input_embeddings().register_forward_hook(nudged):
        yield


def check_rounding(one: Floats, other: Floats, spreads: Floats, dtype: torch.dtype) -> None:
    """`one` and `other` are (layers, prompts, units), and differ only in how they were rounded."""
    errors = np.sqrt(np.square(one - other).sum(axis=2).mean(axis=1) / 2)
    shares = errors / np.maximum(spreads, np.finfo(np.float32).tiny)
    if not shares.max() <= MOST_ERROR:
        raise SymprobeError(
            f"This quantised model computes in {str(dtype).removeprefix('torch.')}, whose rounding "
            f"in layer {shares.argmax() + 1} is {shares.max():.0%} of what tells the prompts "
            f"apart. The limit is {MOST_ERROR:.0%}. Use the model as it was before quantising, or "
            "a device on which it fits with --four-bit in float32."
        )
