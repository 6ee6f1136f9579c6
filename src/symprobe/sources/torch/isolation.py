"""Using a user's network without leaving a trace on it."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import torch
from torch import Tensor, nn

from symprobe.support.threads import is_only_thread

# Hooks and modes are set on the module itself, so threads that may share it take turns.
TURN = threading.RLock()
_resting: set[int] = set()  # the ids of the modules that are `at_rest`


@contextmanager
def isolated(module: nn.Module) -> Iterator[None]:
    """For calling the module: it is `at_rest`, and records no gradients."""
    with torch.inference_mode(False), torch.no_grad(), at_rest(module):
        yield


@contextmanager
def at_rest(module: nn.Module) -> Iterator[None]:
    """The module in evaluation mode, and uncompiled.

    Afterwards it has its own attributes and buffers back, whatever its `forward` did to them.
    Inside, entering again costs nothing, so an episode enters once for all its steps.
    """
    with TURN, nullcontext() if id(module) in _resting else _at_rest(module):
        yield


@contextmanager
def _at_rest(module: nn.Module) -> Iterator[None]:
    parts = [part for part in module.modules() if not is_compiled(part)]
    scripted = [(p, p.training) for p in parts if _scripted(p) and hasattr(p, "training")]
    owners = [vars(part) for part in parts if not _scripted(part)]
    # A forward may also write into what an attribute holds, or register hooks.
    held = [x for own in owners for name, x in own.items() if name[0] != "_" or "hooks" in name]
    held = [vars(x) if hasattr(type(x), "proba_distribution") else x for x in held]
    saved = [(x, x.copy()) for x in (*owners, *held) if type(x) in (dict, OrderedDict, list)]
    with ExitStack() as stack:
        # Without dynamo nothing is compiled, and importing it is slow. Torch 2.6 brought stances.
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        if (device := device_of(module)).type != "cpu" and is_only_thread():
            stack.enter_context(torch.random.fork_rng([device], device_type=device.type))
        try:
            _resting.add(id(module))
            for attributes in owners:
                attributes["training"] = False
                if buffers := attributes["_buffers"]:
                    attributes["_buffers"] = _copied(buffers)
            for part, _ in scripted:
                part.training = False
            yield
        finally:
            _resting.remove(id(module))
            for contents, before in saved:
                contents.clear()
                (contents.update if isinstance(contents, dict) else contents.extend)(before)
            for part, training in scripted:
                part.training = training


def device_of(module: nn.Module) -> torch.device:
    return next((parameter.device for parameter in module.parameters()), torch.device("cpu"))


def is_compiled(module: nn.Module) -> bool:
    """Whether it is the wrapper that `torch.compile` puts around a module."""
    return "_orig_mod" in module._modules


@torch.inference_mode(False)
def _copied(buffers: dict[str, Tensor | None]) -> dict[str, Tensor | None]:
    return {name: None if b is None else b.detach().clone() for name, b in buffers.items()}


def _scripted(module: nn.Module) -> bool:
    return isinstance(module, torch.jit.ScriptModule)
