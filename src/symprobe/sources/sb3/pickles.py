"""Pickles read as data. Nothing that a pickle names is imported or called."""

import io
import pickle
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.support.arrays import Array

# What a damaged or foreign pickle raises, on being read or looked into.
UNREADABLE = (
    pickle.UnpicklingError,
    EOFError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    RecursionError,
)


class Inert:
    """Stands in for any object of a pickle, and only keeps what it would have been made from.

    Each class or function that is named becomes a subclass, with that name as its `origin`.
    """

    origin = ""
    arguments: tuple[Any, ...]
    state: Any
    contents: list[Any]

    def __new__(cls, *arguments: Any, **_: Any) -> "Inert":
        made = super().__new__(cls)
        made.arguments, made.state, made.contents = arguments, None, []
        return made

    def __call__(self, *arguments: Any) -> "Inert":
        return Inert(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.contents.append((key, value))

    def extend(self, items: Iterable[Any]) -> None:
        self.contents.extend(items)


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Inert]:
        return type("Inert", (Inert,), {"origin": f"{module}.{name}"})

    def persistent_load(self, key: Any) -> Any:
        """Torch names its storages so."""
        return key


def read_pickle(content: bytes | io.BytesIO) -> Any:
    """Built-in containers and numbers, with an `Inert` in place of everything else."""
    return _Reader(io.BytesIO(content) if isinstance(content, bytes) else content).load()


def class_name(stored: Any) -> str:
    """Of a class that is stored by its name, or by its code, as one defined in a script is."""
    if isinstance(stored, type) and issubclass(stored, Inert):
        return stored.origin
    names = (a for a in getattr(stored, "arguments", ()) if isinstance(a, str))
    return next(names, "a function")


def as_dict(stored: Any) -> dict[Any, Any]:
    """A dict or an OrderedDict."""
    if not isinstance(stored, Inert):
        return dict(stored)
    if not stored.origin.endswith("Dict"):
        raise ValueError(f"it holds a {stored.origin} in place of a dict")
    return dict(stored.contents)


def as_numbers(stored: Any) -> Array:
    """A NumPy array or scalar, a plain number or a list."""
    if not isinstance(stored, Inert):
        return np.asarray(stored, float)
    function = stored.origin.rpartition(".")[2]
    if function == "scalar":
        (dtype, content), shape, order = stored.arguments, (), "C"
    elif function == "_frombuffer":
        content, dtype, shape, order = stored.arguments[:4]
    else:
        _, shape, dtype, by_columns, content = stored.state
        order = "F" if by_columns else "C"
    if isinstance(content, Inert):  # before protocol 3, bytes are stored as text
        content = content.arguments[0].encode("latin1")
    kind = np.dtype(dtype.arguments[0]).newbyteorder(dtype.state[1])
    numbers = np.frombuffer(content, kind).astype(dtype.arguments[0])
    return numbers.reshape(shape, order="F" if order == "F" else "C")


def as_observations(stored: Any) -> Any:
    """An array, a dict of arrays, or None."""
    if stored is None:
        return None
    if isinstance(stored, dict) or stored.origin.endswith("Dict"):
        return {key: as_numbers(part) for key, part in as_dict(stored).items()}
    return as_numbers(stored)


def as_space(stored: Any) -> spaces.Space[Any]:
    """One of Gymnasium's or of the older Gym's."""
    kind, state = stored.origin.rpartition(".")[2], stored.state
    if kind == "Box":
        low, high = as_numbers(state["low"]), as_numbers(state["high"])
        dtype = np.dtype(state["dtype"].arguments[0])
        return spaces.Box(low.astype(dtype), high.astype(dtype), dtype=dtype.type)
    if kind == "Discrete":
        count, start = as_numbers(state["n"]), as_numbers(state.get("start", 0))
        return spaces.Discrete(int(count), start=int(start))
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(as_numbers(state["nvec"]))
    if kind == "MultiBinary":
        return spaces.MultiBinary(as_numbers(state["n"]).astype(int).tolist())
    if kind == "Dict":
        parts = as_dict(state["spaces"]).items()
        return spaces.Dict(OrderedDict((key, as_space(part)) for key, part in parts))
    raise ValueError(f"Stable-Baselines3 has no agents for a {stored.origin}")
