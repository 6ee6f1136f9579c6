"""Settings of the language-model study."""

from dataclasses import dataclass
from typing import Literal

from symprobe.settings.analysis import AnalysisSettings
from symprobe.settings.base import StudySettings, setting
from symprobe.settings.data import LanguageOptions

PREAMBLE = (
    "You are navigating a maze. The maze is a graph of numbered nodes, and each connection "
    "between two nodes has a direction. On each step you move along one connection, from the "
    "node that you are at to a neighbouring one. Find the shortest route to the goal. "
    "This is the maze:"
)


@dataclass(frozen=True)
class PromptStudy(LanguageOptions, StudySettings):
    seeds: int = setting(
        10, "Relabellings of the nodes; in a tree, each has its own goal.", at_least=1
    )
    model: tuple[str, ...] = setting(
        ("HuggingFaceTB/SmolLM2-135M-Instruct",),
        "Hub names or folders of causal models to compare.",
    )
    task: str = setting(
        "tree", "tree, room-small, or any small deterministic task.", in_python="str | Path"
    )
    levels: int = setting(4, "Levels of the tree.", at_least=2, at_most=8)
    formats: tuple[str, ...] = setting(
        (),
        "Default: all of edges-ordered, edges-shuffled, ascii-tree, json, triples and paths that "
        "suit the task. Your own is a line with {source}, {direction} and {target}.",
    )
    preamble: str = setting(PREAMBLE, "The text before the graph.")
    readout: Literal["node", "goal", "answer"] = setting(
        "goal",
        "Read the last token of the node's number, of the goal sentence, or before the answer.",
    )
    analysis: AnalysisSettings = AnalysisSettings(relations=("mdp", "policy", "depth"))


PRESETS = {
    "quick": PromptStudy(),
    "paper": PromptStudy(preset="paper", model=("Qwen/Qwen2.5-72B-Instruct",)),
}
