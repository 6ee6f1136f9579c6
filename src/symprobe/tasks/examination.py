"""How a domain examines a model, and what comes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pandas as pd
from gymnasium import spaces

from symprobe.analysis.space import StateSpace
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.tasks.model import ALONE, Context, Model, Responses

ANY_OUTPUTS = spaces.Space[Any]()  # the actions of a domain that takes whatever a model gives


class Interface(NamedTuple):
    """What a model must fit.

    Attributes:
        examples: (observations, ...). Some that the domain shows.
        structure: The space that each observation is the flattened form of, if it is one.
        numbered: How many states there are, if an agent may be shown a state's number instead.
        horizon: The limit on the steps of an episode.
        wrappers: The class names of the wrappers that the observations have passed through. None
            where `examples` are all that there are, so that an agent's own can be looked up.
        pictures: Whether the observations are pictures, with their channels first.
        observation_space: That of an environment, without its normalisers.
        keywords: Those that an environment was made with.
        statistics: The running mean and variance of its `NormalizeObservation`, if it has one.
    """

    name: str
    examples: Array
    action_space: spaces.Space[Any]
    structure: spaces.Space[Any] | None = None
    numbered: int = 0
    horizon: int | None = None
    wrappers: tuple[str, ...] | None = None
    pictures: bool = False
    observation_space: spaces.Space[Any] | None = None
    keywords: Mapping[str, Any] | None = None
    statistics: Any = None


class Terms(NamedTuple):
    """
    Attributes:
        name: What notes call the model.
        reference: A model whose actions stand in for an optimal policy.
        episodes: How many the score is averaged over.
        masks: Whether a model that takes action masks is given them. None if that was not said.
        brief: For repeated use: the same states for every model, and nothing for the report.
        max_states: More will not be analysed.
    """

    name: str = "the agent"
    reference: Model | None = None
    episodes: int = 10
    masks: bool | None = None
    brief: bool = False
    max_states: int = 250_000


@dataclass(frozen=True, eq=False)
class Examination:
    """What a model did in a domain.

    Attributes:
        space: The states, with whatever the model's own actions and values add to them.
        observations: What it was shown, in `context`. Another model can be shown the same.
        responses: What it answered, with a row per state unless there are `visits`.
        competence: How well it does the task, as columns for its findings.
        pair_kinds: Kinds of pair, each (pairs,), whose similarity the report compares.
        visits: (2, rows). The state and the episode of each row, where states were met often.
        tables: For the report. Each is drawn by the module of `report.parts` with its name,
            or else with the residuals.
        pictures: Whether the observations are pictures, in which untrained layers are a control.
    """

    space: StateSpace
    observations: Array
    responses: Responses
    competence: Mapping[str, float] = field(default_factory=dict)
    pair_kinds: Mapping[str, Bools] = field(default_factory=dict)
    notes: Sequence[str] = ()
    context: Context = ALONE
    visits: Ints | None = None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    pictures: bool = False


class Examiner(Protocol):
    """The part of a domain that deals with models."""

    @property
    def interface(self) -> Interface: ...

    def examine(self, model: Model, terms: Terms) -> Examination:
        """Show a model the states, and score it."""

    def competence(self, model: Model, terms: Terms) -> Mapping[str, float]:
        """The score alone."""
        return self.examine(model, terms).competence

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool | None:
        """Whether a model's `last` observations, (environments, ...), came straight from here.

        If they did, `before` holds those of the step before, where the model has kept them.
        None means that there is no telling.
        """
        return None
