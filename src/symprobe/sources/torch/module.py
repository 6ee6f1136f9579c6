"""A torch module as a model."""

import copy
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symprobe.analysis.representation import INPUT_LAYER
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Bools
from symprobe.tasks.model import Responses

BATCH = 256
RENAMED = {"": "output", INPUT_LAYER: "input layer"}
PASS_THROUGH = (nn.Flatten, nn.Unflatten, nn.Identity, nn.Dropout)


def capture(names: Mapping[nn.Module, str], run: Callable[[], Any]) -> tuple[dict[str, Array], Any]:
    """What each named module returns during `run`, in the order of the calls, and its result."""
    layers: dict[str, Array] = {}

    def keep(module: nn.Module, _: Any, output: Any) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(output, Tensor):
            name, calls = names[module], 1
            while name in layers:
                calls += 1
                name = f"{names[module]}#{calls}"
            layers[name] = _copied(output)

    with ExitStack() as hooks, torch.no_grad():
        for module in names:
            hooks.enter_context(module.register_forward_hook(keep))
        return layers, run()


def respond_in_batches(respond: Callable[[Array], Responses], observations: Array) -> Responses:
    # Evenly sized, so that no batch is a single row, whose axis a module might squeeze away.
    batches = math.ceil(len(observations) / BATCH)
    parts = [respond(part) for part in np.array_split(observations, batches)]

    def joined(pieces: list[Array | None]) -> Array | None:
        present = [piece for piece in pieces if piece is not None]
        return np.concatenate(present) if present else None

    return parts[0]._replace(
        layers={name: np.concatenate([p.layers[name] for p in parts]) for name in parts[0].layers},
        actions=joined([part.actions for part in parts]),
        values=joined([part.values for part in parts]),
        inputs=joined([part.inputs for part in parts]),
    )


class TorchModel:
    """Every innermost module is a layer. An output with one number per action chooses it."""

    observation_space = action_space = None

    def __init__(self, module: nn.Module, n_actions: int | None) -> None:
        self._module, self._n_actions = module, n_actions

    def respond(self, observations: Array, starts: Bools | None = None) -> Responses:
        modes = {module: module.training for module in self._module.modules()}
        self._module.eval()
        try:
            return respond_in_batches(self._respond, observations)
        finally:
            for module, training in modes.items():
                module.training = training

    def player(self) -> Callable[[Array], Any]:
        def act(seen: Array) -> Any:
            return np.asarray(self.respond(seen[None]).actions)[0]

        return act

    def untrained(self, seed: int = 0) -> "TorchModel | None":
        fresh = copy.deepcopy(self._module)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            for module in fresh.modules():
                if callable(reset := getattr(module, "reset_parameters", None)):
                    reset()
                elif any(True for _ in module.parameters(recurse=False)):
                    return None
        return TorchModel(fresh, self._n_actions)

    def _respond(self, observations: Array) -> Responses:
        leaves = {
            module: RENAMED.get(name, name)
            for name, module in self._module.named_modules()
            if not any(True for _ in module.children()) and not isinstance(module, PASS_THROUGH)
        }
        like = next(self._module.parameters(), torch.zeros(0))
        inputs = torch.tensor(observations).to(like)
        try:
            layers, output = capture(leaves, lambda: self._module(inputs))
        except (RuntimeError, TypeError, ValueError) as error:
            raise SymprobeError(
                f"The module cannot take the task's observations, of shape {tuple(inputs.shape)}: "
                f"{error}. Supply others with load_task(task, observations=...)."
            ) from error
        actions = None
        if isinstance(output, Tensor):
            last = _copied(output)
            if not any(np.array_equal(last, layer) for layer in layers.values()):
                layers["output"] = last
            actions = last.argmax(axis=1) if last.shape[1:] == (self._n_actions,) else None
        return Responses(
            {n: a for n, a in layers.items() if a.shape[:1] == inputs.shape[:1]}, actions
        )


def _copied(tensor: Tensor) -> Array:
    """A copy, since an in-place ReLU would overwrite the original."""
    return tensor.to("cpu", torch.promote_types(tensor.dtype, torch.float32), copy=True).numpy()
