"""How an agent is recognised, without importing the libraries that it may be made with."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from torch import nn

AgentLike: TypeAlias = "nn.Module | BaseAlgorithm"


def _is_agent(source: Any) -> bool:
    if isinstance(source, Path):
        return source.suffix.lower() == ".zip" and source.is_file()
    if hasattr(source, "shape"):  # a DataFrame answers to the names of its columns
        return False
    return hasattr(source, "named_modules") or hasattr(source, "get_vec_normalize_env")


READERS: list[tuple[Callable[[Any], bool], str]] = [(_is_agent, "agent:read_agent")]
