"""How an agent is recognised, without importing the libraries that it may be made with."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from symprobe.sources.network import Network
from symprobe.sources.source import stem
from symprobe.support.errors import SymprobeError

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from torch import nn

OneAgent: TypeAlias = "str | Path | nn.Module | BaseAlgorithm | Callable[..., Any] | Network"
AgentLike: TypeAlias = "OneAgent | Sequence[OneAgent] | Mapping[int, OneAgent]"

STEPS = re.compile(r"_(\d+)_steps$")  # as CheckpointCallback ends the names of its files
TORCH_FILES = (".pt", ".pth", ".ckpt")


def is_agent(source: Any) -> bool:
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() in (".zip", ".onnx") and not Path(source).is_dir()
    if isinstance(source, Network) or callable(source) or is_onnx(source):
        return True
    # Asked of the class, since a DataFrame answers to the names of its columns.
    return hasattr(type(source), "get_vec_normalize_env")


def is_onnx(source: Any) -> bool:
    source = source.agent if isinstance(source, Network) else source
    if isinstance(source, str | Path):
        return Path(source).suffix.lower() == ".onnx"
    return type(source).__name__ == "ModelProto"


def is_module(agent: Any) -> bool:
    """Or a method of one. Whoever has a module has imported torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(getattr(agent, "__self__", agent), torch.nn.Module)


def check_movable(sources: Sequence[Any], device: str) -> None:
    """A device that none of them would run on is refused."""

    def is_movable(source: Any) -> bool:
        if _are_checkpoints(source):
            return any(map(is_movable, source.values() if isinstance(source, Mapping) else source))
        agent = source.agent if isinstance(source, Network) else source
        agent = Path(agent) if isinstance(agent, str) else agent
        return is_module(agent) if callable(agent) else holds_agents(agent) and not is_onnx(agent)

    if device != "cpu" and not any(map(is_movable, sources)):
        raise SymprobeError(
            "--device moves torch modules, Stable-Baselines3's agents and Hugging Face models, and "
            "there is none here. Leave it out."
        )


def files_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    shown = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in shown if path.suffix.lower() in suffixes and path.is_file())


def gather_checkpoints(sources: Sequence[Any]) -> list[Any]:
    """Files that differ only in their `_N_steps` become one list, in the place of the first."""
    gathered: dict[object, list[Any]] = {}
    for number, source in enumerate(sources):
        run: object = number
        is_zip = isinstance(source, str | Path) and is_agent(source) and not is_onnx(source)
        if is_zip and STEPS.search((path := Path(source)).stem):
            run = path.resolve().with_name(STEPS.sub("", path.stem))
        gathered.setdefault(run, []).append(source)
    return [run if len(run) > 1 else run[0] for run in gathered.values()]


def agent_name(source: Any) -> str:
    """What to call an agent that is no plain path, or a list of checkpoints."""
    if isinstance(source, Network):
        return agent_name(source.agent)
    if _are_checkpoints(source):
        last = list(source.values() if isinstance(source, Mapping) else source)[-1]
        return STEPS.sub("", agent_name(last))
    if isinstance(source, str | Path):
        return stem(Path(source))
    if is_onnx(source):
        return "model"
    source = getattr(source, "__self__", source)
    source = getattr(source, "_orig_mod", source)
    kind = getattr(source, "original_name", type(source).__name__)  # as TorchScript keeps it
    return str(getattr(source, "__name__", kind)).strip("<>").lower()


def _are_checkpoints(source: Any) -> bool:
    if isinstance(source, Mapping):
        source = list(source.values())
    return isinstance(source, list | tuple) and len(source) > 0 and all(map(is_agent, source))


def _is_folder_of_agents(source: Any) -> bool:
    if not isinstance(source, Path) or not source.is_dir():
        return False
    return not any(source.glob("spikes.*")) and bool(files_in(source, (".zip", *TORCH_FILES)))


def holds_agents(source: Any) -> bool:
    return is_agent(source) or _are_checkpoints(source) or _is_folder_of_agents(source)


READERS: list[tuple[Callable[[Any], bool], str]] = [(holds_agents, "agent:read_agent")]
