"""Copies of a module: on another device, or with nothing of what the module has learned."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm
from torch.overrides import TorchFunctionMode

from symprobe.agents.devices import check_device
from symprobe.agents.draws import own_draws
from symprobe.sources.torch.isolation import TURN, device_of

M = TypeVar("M", bound=nn.Module)
POWER_ITERATIONS = 15
FIRST_SEED = 900_000  # far from those that a user's own network may have begun with


def untrained_copy(module: M, seed: int, initialise: Callable[[M], None] = lambda _: None) -> M:
    """With an even seed, each submodule resets its parameters, and then `initialise` may set them.

    Whatever that leaves as it was is shuffled. An odd seed shuffles all that it can, which
    suits any initialisation that draws the entries of a tensor alike.
    """
    copied = copy_on(module, "cpu")  # so that every device gives the same copy
    with TURN, torch.inference_mode(False), torch.no_grad(), own_draws(FIRST_SEED + seed):
        # Children first, as when they were built: a parent may set their weights again.
        derived: set[int] = set()
        for part in reversed(list(copied.modules())):
            if seed % 2 == 0 or parametrize.is_parametrized(part):
                derived.update(map(id, _reset(part)))
        if seed % 2 == 0:
            initialise(copied)
        for own, trained in zip(copied.parameters(), module.parameters(), strict=True):
            if own.is_floating_point() and id(own) not in derived and own.equal(trained.cpu()):
                own.copy_(own.flatten()[torch.randperm(own.numel())].view_as(own))
        for part in copied.modules():
            _settle_spectral_norm(part)
    return copied.to(device_of(module))


def on_device(module: M, device: str) -> M:
    """`cpu` is the default, and leaves a module where it is. The user's own is never moved."""
    check_device(device)
    return module if device in ("cpu", str(device_of(module))) else copy_on(module, device)


def copy_on(module: M, device: str) -> M:
    held = (value for part in module.modules() for value in vars(part).values())
    left_out = {id(own): None for own in held if isinstance(own, torch.optim.Optimizer)}
    with TURN, torch.inference_mode(False), torch.no_grad():
        with _DetachedCopies():
            copied = copy.deepcopy(module, left_out)
        return copied.to(device)


class _DetachedCopies(TorchFunctionMode):
    """Lets `deepcopy` take tensors that are part of a graph, such as `weight_norm`'s weight."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **kwargs or {})


def _reset(part: nn.Module) -> list[nn.Parameter]:
    """A weight that is computed from others is drawn as usual, and they are made to give it.

    Returns those of parametrisations, whose entries need not be exchangeable.
    """
    reset = getattr(part, "reset_parameters", None) or getattr(part, "_reset_parameters", None)
    if not callable(reset):
        return []
    derived = []
    with parametrize.cached():
        reset()
        drawn = {name: getattr(part, name) for name in getattr(part, "parametrizations", ())}
    for name, weight in drawn.items():
        steps: Any = part.get_submodule(f"parametrizations.{name}")
        if all(hasattr(step, "right_inverse") for step in steps):
            setattr(part, name, weight.clone())
            derived += steps.parameters(recurse=False)
    for hook in part._forward_pre_hooks.values():
        if isinstance(hook, WeightNorm):
            weight = getattr(part, hook.name)
            getattr(part, f"{hook.name}_v").copy_(weight)
            getattr(part, f"{hook.name}_g").copy_(torch.norm_except_dim(weight, 2, hook.dim))
        elif isinstance(hook, SpectralNorm):
            getattr(part, f"{hook.name}_orig").copy_(getattr(part, hook.name))
    return derived


def _settle_spectral_norm(part: nn.Module) -> None:
    """Its estimate of the largest singular value is still that of the trained weight."""
    for _ in range(POWER_ITERATIONS):
        for hook in part._forward_pre_hooks.values():
            if isinstance(hook, SpectralNorm):
                hook.compute_weight(part, do_power_iteration=True)
        for name in getattr(part, "parametrizations", ()):
            part.get_submodule(f"parametrizations.{name}").train()()
