"""Adam for a network that stores a matrix by columns."""

from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam


class MemoryOrderAdam(Adam):
    """Hands such a matrix to the fused kernel transposed. Else it is copied at every step."""

    def _init_group(self, group: dict[str, Any], *lists: list[Tensor]) -> Any:
        has_complex = super()._init_group(group, *lists)  # type: ignore[no-untyped-call]
        weights, gradients, means, squares = lists[:4]
        for number, weight in enumerate(weights):
            if weight.ndim == 2 and not weight.is_contiguous():
                for tensors in weights, gradients, means, squares:
                    tensors[number] = tensors[number].T
        return has_complex

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A checkpoint stores the moments by rows."""
        super().load_state_dict(state_dict)
        for weight, state in self.state.items():
            for moment in ("exp_avg", "exp_avg_sq"):
                state[moment] = torch.empty_like(weight).copy_(state[moment])
