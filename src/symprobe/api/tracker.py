"""Symmetry during a user's own training."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from symprobe.analysis.representation import UNTRAINED_STEP
from symprobe.analysis.space import StateSpace
from symprobe.api.domains import DomainLike, StatesLike, configured, load_domain
from symprobe.api.keywords import takes
from symprobe.api.probe import narrowed
from symprobe.probing import Probe
from symprobe.runs.outcome import Outcome
from symprobe.settings.base import flatten
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent import examine, model_for
from symprobe.sources.agent_kinds import check_movable, is_agent
from symprobe.sources.model_source import controlled_space, received, representation_of, seeded
from symprobe.sources.read import SourceLike, read_source
from symprobe.sources.source import Source
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, within_memory
from symprobe.support.extras import require
from symprobe.support.remarks import Remark
from symprobe.tasks.examination import Examination

if TYPE_CHECKING:
    from stable_baselines3.common.callbacks import BaseCallback

    from symprobe.api.options import ProbeOptions

# Smaller than `probe`'s, since it runs again and again.
DEFAULTS = ProbeSettings(episodes=3, max_states=400)


class Tracker:
    """Symmetry during your own training, as flat numbers for any logger.

    Calling it changes neither the agent nor any random generator, so training goes on as it would
    without. In an environment, the states are the same at every call: those of random play,
    unless the task was given others.
    """

    @takes(DEFAULTS)
    def __init__(
        self,
        task: DomainLike | None = None,
        *,
        states: StatesLike | None = None,
        name: str = "agent",
        **options: Unpack["ProbeOptions"],
    ) -> None:
        """
        Args:
            task: As for `probe`. An environment is copied, so it may be the one that is trained in.
            states: As for `probe`.
            name: What to call the agent in the outcome.
        """
        self._settings, given = configured(DEFAULTS, options)
        with seeded(0):
            self._domain = load_domain(task, self._settings, given, states, self._settings.control)
            self._caveats = self._domain.caveats()
        self._name, self._probe = name, Probe(self._settings)
        self._latest: tuple[StateSpace, Array, StateSpace] | None = None
        self._kept: list[Source] = []
        self._rows: list[dict[str, Any]] = []
        self.steps: list[int] = []

    @within_memory()
    def __call__(self, agent: SourceLike, step: int | None = None) -> dict[str, float]:
        """Measure the agent as it is now.

        Args:
            agent: One agent, module, method, function or `Network`; or activations by state.
            step: The steps trained so far, where 0 is the untrained agent. By default, the calls
                are counted from 1.

        Returns:
            `LAYER/RELATION/similarity`, `/baseline`, `/effect`, for a group `/rigidity`, and one
            for each further measure; and `score` or `optimal_share`. What is undefined is left out.
        """
        step = len(self.steps) + 1 if step is None else int(step)
        if self.steps and step <= self.steps[-1]:
            raise SymprobeError(
                f"Step {step} does not come after step {self.steps[-1]}. Use a new Tracker for "
                "each run."
            )
        with seeded(0):
            (source,) = narrowed([self._read(agent)], self._settings.layers)
        found = replace(source.representations[-1], source=self._name, step=step, fresh=None)
        glanced = self._probe.glance(found, source.space)
        now = Source([found], source.space)
        self._kept = [self._kept[0], now] if self.steps[:1] == [UNTRAINED_STEP] else [now]
        self.steps.append(step)
        numbers = {name: float(number) for name, number in found.details.items()}
        for (layer, relation), scores in glanced.items():
            where = {"source": self._name, "step": step, "layer": layer, "relation": relation}
            self._rows.append({**where, **scores, **found.details})
            numbers |= {f"{layer}/{relation}/{name}": float(x) for name, x in scores.items()}
        return numbers

    def callback(self, every: int = 10_000) -> "BaseCallback":
        """For Stable-Baselines3's `learn`. The numbers go to its logger, under `symprobe/`.

        Args:
            every: The least number of steps between two measurements. The first is made before
                training, and the last after it.
        """
        require("sb3")
        from symprobe.sources.sb3.live import TrackerCallback

        return TrackerCallback(self, self.steps, every)

    def outcome(self) -> Outcome:
        """All numbers so far as the table `course`, and the findings at the last step and at 0.

        `outcome.save(folder)` writes the report, which draws the course.
        """
        if not self.steps:
            raise SymprobeError("The tracker has measured nothing yet. Call it with your agent.")
        probe, (*earlier, last) = Probe(self._settings), self._kept
        for source in earlier:
            probe.add(Source([replace(source.representations[0], notes=())], source.space))
        probe.add(last)
        facts = {"settings": flatten(self._settings), "parts": ["course"]}
        outcome = probe.outcome("probe", {"course": pd.DataFrame(self._rows)}, facts=facts)
        return replace(outcome, notes=[*self._caveats, *outcome.notes])

    def _read(self, agent: Any) -> Source:
        check_movable([agent], self._settings.device)
        if not is_agent(agent) or isinstance(agent, str | Path):
            return read_source(agent, self._name, self._domain, self._settings)[0]
        examiner = self._domain.examiner
        model = model_for(agent, self._name, examiner, self._settings)
        examination = examine(model, self._name, examiner, self._settings, brief=True)
        if not self.steps:  # a loop may never ask for the outcome, which has the notes
            for note in model.notes:
                if not isinstance(note, Remark):
                    warnings.warn(note, stacklevel=4)
        return Source([representation_of(examination, self._name)], self._space(examination))

    def _space(self, examination: Examination) -> StateSpace:
        """The same object while the states and the inputs stay, so that the design is kept."""
        inputs, latest = received(examination), self._latest
        if not (latest and latest[0] is examination.space and np.array_equal(latest[1], inputs)):
            self._latest = latest = examination.space, inputs, controlled_space(examination)
        return latest[2]
