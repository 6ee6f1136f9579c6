"""Settings dataclasses as flags and as TOML files."""

import inspect
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

from cyclopts import Group, Parameter

from symprobe.settings.base import BaseSettings, leaves, override
from symprobe.settings.execution import Execution
from symprobe.support.errors import SymprobeError

F = TypeVar("F", bound=Callable[..., Any])
Out = Annotated[Path | None, Parameter(help="Folder for the results. Default: under results/.")]
Config = Annotated[Path | None, Parameter(help="A TOML file of settings. Flags override it.")]
DOT = "__"


def with_flags(**groups: BaseSettings) -> Callable[[F], F]:
    """Give a command one flag per field of each group. Those passed arrive in its `**flags`."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        for title, settings in groups.items():
            group = Group.create_ordered(title.capitalize())
            for name, field, value in leaves(settings):
                if name in signature.parameters:
                    continue
                flag = Parameter(
                    name="--" + name.replace("_", "-"),
                    help=field.metadata.get("help"),
                    group=group,
                    show_default=value not in (None, ()) and _shown(value),
                    consume_multiple=get_origin(field.type) is tuple,
                )
                kind = inspect.Parameter.KEYWORD_ONLY
                annotation = Annotated[field.type | None, flag]  # type: ignore[name-defined]
                own.append(
                    inspect.Parameter(
                        name.replace(".", DOT), kind, default=None, annotation=annotation
                    )
                )
        command.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
        return command

    return decorate


def chosen(config: Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The settings in the TOML file, overridden by the flags that were given."""
    try:
        stored = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except (OSError, ValueError) as error:
        raise SymprobeError(f"Could not read the settings in {config}: {error}") from error
    given = {name.replace(DOT, "."): value for name, value in flags.items() if value is not None}
    return {**{key.replace("-", "_"): value for key, value in stored.items()}, **given}


def execution_of(changes: dict[str, Any]) -> Execution:
    """Where jobs run, by those of the changes that say so. They are removed from `changes`."""
    own = {name: changes.pop(name) for name, _, _ in leaves(Execution()) if name in changes}
    return override(Execution(), own)


def _shown(value: Any) -> str:
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
