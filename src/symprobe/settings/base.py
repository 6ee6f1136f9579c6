"""How settings are declared, checked and overridden."""

import difflib
import os
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from symprobe.support.errors import SymprobeError, listing

T = TypeVar("T")
S = TypeVar("S", bound="BaseSettings")
PATH = "str | Path | None"


def setting(
    default: T,
    help: str,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    in_python: str | None = None,
) -> T:
    """Declare a field, which then also works as a flag, as a TOML key and as a keyword.

    `in_python` is the keyword's type, where that is wider than what a flag can give.
    """
    metadata = {"help": help, "limits": (at_least, at_most), "in_python": in_python}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class BaseSettings:
    """Checks every field against its type and limits. Fields may be settings themselves."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = _built_in(getattr(self, entry.name), entry.type)
            object.__setattr__(self, entry.name, value)
            if not _has_type(value, entry.type):
                raise SymprobeError(
                    f"The setting {entry.name} must be {_describe(entry.type)}, not {value!r}."
                )
            least, most = entry.metadata.get("limits", (None, None))
            if value is not None and least is not None and not value >= least:
                raise SymprobeError(f"{entry.name} must be at least {least}, not {value}.")
            if value is not None and most is not None and not value <= most:
                raise SymprobeError(f"{entry.name} must be at most {most}, not {value}.")


@dataclass(frozen=True)
class StudySettings(BaseSettings):
    preset: Literal["quick", "paper"] = setting(
        "quick", "quick fits a 2-core laptop; paper uses the published sizes and budgets."
    )
    seeds: int = setting(3, "Replicates of each condition.", at_least=1)


def leaves(settings: BaseSettings, prefix: str = "") -> Iterator[tuple[str, Field[Any], Any]]:
    """Each plain field as (dotted name, field, value)."""
    for entry in fields(settings):
        value = getattr(settings, entry.name)
        if isinstance(value, BaseSettings):
            yield from leaves(value, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, entry, value


def flatten(settings: BaseSettings) -> dict[str, Any]:
    return {name: value for name, _, value in leaves(settings)}


def override(settings: S, changes: Mapping[str, Any]) -> S:
    """A copy with `changes`, whose keys are dotted (`"dqn.batch_size"`) or nested."""
    names = [entry.name for entry in fields(settings)]
    nested: dict[str, dict[str, Any]] = {}
    plain: dict[str, Any] = {}
    for key, value in changes.items():
        name, _, rest = key.replace("-", "_").partition(".")
        group = isinstance(getattr(settings, name, None), BaseSettings)
        if name not in names or (rest and not group):
            close = difflib.get_close_matches(name, names) or names
            raise SymprobeError(f"There is no setting {key!r}. Try {listing(close, most=30)}.")
        if rest or (group and isinstance(value, Mapping)):
            nested.setdefault(name, {}).update({rest: value} if rest else value)
        else:
            plain[name] = value
    groups = {name: override(getattr(settings, name), inner) for name, inner in nested.items()}
    return replace(settings, **plain, **groups)


def differences(ours: BaseSettings, theirs: BaseSettings) -> list[tuple[str, Any, Any]]:
    """(dotted name, our value, their value) wherever the two differ."""
    other = flatten(theirs)
    return [(name, value, other[name]) for name, _, value in leaves(ours) if value != other[name]]


def _built_in(value: Any, kind: Any) -> Any:
    """NumPy's values, paths and lists as the built-in types that a run folder stores."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if get_origin(kind) is not tuple:
        return value
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, list | tuple | range):
        return value
    item_kind = get_args(kind)[0]
    items = [_built_in(item, item_kind) for item in value]
    # States and layers often go by numbers.
    return tuple(str(item) if item_kind is str and type(item) is int else item for item in items)


def _has_type(value: Any, kind: Any) -> bool:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return value in arguments
    if origin in (Union, UnionType):
        return any(_has_type(value, option) for option in arguments)
    if origin is tuple:
        return isinstance(value, tuple) and all(_has_type(item, arguments[0]) for item in value)
    if isinstance(value, bool):
        return kind is bool
    return isinstance(value, int | float if kind is float else kind)


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return f"one of {listing(get_args(kind), most=30)}"
    if get_origin(kind) is tuple:
        return f"a list, each {_describe(get_args(kind)[0])}"
    return f"of type {getattr(kind, '__name__', kind)}"
