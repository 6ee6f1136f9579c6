"""Which reader a SOURCE needs. A reader is imported only when it is used, as some need torch."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

from symprobe.analysis.representation import Representation
from symprobe.runs.folder import MANIFEST
from symprobe.settings.probe import ProbeSettings
from symprobe.sources import agent_kinds, data_kinds
from symprobe.sources.recordings.data import Recording
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array
from symprobe.tasks.domain import Domain

if TYPE_CHECKING:
    from symprobe.sources.agent_kinds import AgentLike

SourceLike: TypeAlias = (
    "str | Path | Array | pd.DataFrame | Mapping[str, ArrayLike] | Representation | Recording "
    "| AgentLike"
)
PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".joblib", ".ckpt")


class Reader(Protocol):
    def __call__(
        self, source: Any, name: str, domain: Domain, settings: ProbeSettings, /
    ) -> Sequence[Source]:
        """One `Source` for each set of states that it covers. `name` is what to call it."""


def _is_run(source: Any) -> bool:
    return isinstance(source, Path) and (source / MANIFEST).is_file()


# The first whose test passes reads a source. Each is named as "module:function" in `sources`.
READERS: list[tuple[Callable[[Any], bool], str]] = [
    (_is_run, "run:read_run"),
    *agent_kinds.READERS,
    *data_kinds.READERS,
]


def read_source(
    source: SourceLike, name: str, domain: Domain, settings: ProbeSettings
) -> Sequence[Source]:
    if isinstance(source, str | Path):
        source = _openable(Path(source))
    for suits, home in READERS:
        if suits(source):
            module, function = home.split(":")
            read: Reader = getattr(import_module(f"symprobe.sources.{module}"), function)
            return read(source, name, domain, settings)
    raise SymprobeError(
        f"Cannot probe a {type(source).__name__}. Pass a path, an array, a DataFrame, a dict of "
        "layers, a torch module or a recording."
    )


def _openable(path: Path) -> Path:
    if not path.exists():
        raise SymprobeError(f"There is no file or folder {path}.")
    if path.suffix.lower() in PICKLES:
        raise SymprobeError(
            f"{path} is a pickle, which could run code, so it is never opened. Load it yourself "
            "and pass the module or its activations to symprobe.probe."
        )
    return path
