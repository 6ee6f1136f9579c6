"""The studies. Each is a folder of its name, with its `settings`, `recipe` and `page`."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from symprobe.settings.base import StudySettings, override
from symprobe.support.errors import SymprobeError, listing

STUDIES = {
    "labyrinth": "DQN and PPO in the paper's maze: which symmetries does each learn?",
    "quotient": "Tabular Q-learning on a task and on its quotient.",
    "objective": "Seven learners under the same conditions: objective or algorithm?",
    "geometry": "Change a learner's outputs, not its policy: does its pattern follow?",
    "cartpole": "DQN and PPO on CartPole, with its mirror symmetry.",
    "causal": "Induce the symmetry with a loss, and see whether transfer improves.",
    "llm": "A language model reads a maze in six prompt formats.",
    "pong": "Pong's mirror symmetry in DQN and PPO.",
    "transfer": "Transfer between games: Atari's, MinAtar's or your own.",
}


def study_settings(name: str, changes: Mapping[str, Any]) -> StudySettings:
    """The preset that `changes` names, or `quick`, with the changes applied."""
    if name not in STUDIES:
        raise SymprobeError(f"There is no study {name!r}. Choose from {listing(STUDIES, 20)}.")
    presets: dict[str, StudySettings] = import_module(f"symprobe.studies.{name}.settings").PRESETS
    return override(presets.get(str(changes.get("preset")), presets["quick"]), changes)
