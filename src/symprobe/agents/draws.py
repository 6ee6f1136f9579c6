"""Random numbers for torch code that cannot be handed a generator."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class _Redirection:
    """Defined on the mode itself, this would make torch import its compiler, in seconds."""

    _seed: int
    _generators: dict[torch.device, torch.Generator]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if torch.Tag.nondeterministic_seeded in func.tags and (twin := _with_generator(func)):
            device = kwargs.get("device") or next(x.device for x in args if torch.is_tensor(x))
            if device.type != "meta" and kwargs.get("generator") is None:
                if device not in self._generators:
                    self._generators[device] = torch.Generator(device).manual_seed(self._seed)
                func, kwargs["generator"] = twin, self._generators[device]
        return func(*args, **kwargs)


class own_draws(_Redirection, TorchDispatchMode):
    """Inside, this thread draws from a generator of its own, and torch's global ones stand still.

    The numbers are those that follow `torch.manual_seed(seed)`.

    >>> with own_draws(3):
    ...     drawn = torch.rand(2)
    >>> drawn.equal(torch.rand(2, generator=torch.Generator().manual_seed(3)))
    True
    """

    def __init__(self, seed: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._seed, self._generators = seed, {}


def _with_generator(operator: Any) -> Any:
    """The overload that takes the same arguments and a generator."""

    def arguments(overload: Any) -> set[tuple[str, str]]:
        return {(argument.name, str(argument.type)) for argument in overload._schema.arguments}

    family, wanted = operator.overloadpacket, arguments(operator)
    wanted.add(("generator", "Optional[Generator]"))
    overloads = (getattr(family, name) for name in family.overloads())
    return next((overload for overload in overloads if arguments(overload) == wanted), None)
