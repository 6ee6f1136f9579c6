"""A Gymnasium environment as something to probe on: samples with symmetries, and a way to play."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.analysis.space import StateSpace
from symprobe.mdp.reduction import Counterexample
from symprobe.settings.analysis import MOST_TABULATED_STATES
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.support.remarks import Remark
from symprobe.symmetry.evidence import Discovery, of_observation_claims
from symprobe.symmetry.experience import TOLERANCE
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import TELLING_STATES, Group, observation_orbits
from symprobe.tasks.domain import Domain, Partition
from symprobe.tasks.environments.discovery import discover_group
from symprobe.tasks.environments.instances import EnvLike, make_env, unnormalised, wrappers_of
from symprobe.tasks.environments.physics import actuator_names
from symprobe.tasks.environments.play import Episodes, could_follow, greedy, mean_return, play
from symprobe.tasks.environments.rollout import Transition
from symprobe.tasks.environments.simulator import Player, Simulator
from symprobe.tasks.environments.state_setting import SetState
from symprobe.tasks.environments.verification import Verifier
from symprobe.tasks.environments.verified_group import VerifiedGroup, claimed, discovered
from symprobe.tasks.examination import Examination, Examiner, Interface, Terms
from symprobe.tasks.model import Model
from symprobe.tasks.residuals import visited_share
from symprobe.tasks.samples import EXAMPLES, MIN_STATES, Inputs, Samples
from symprobe.tasks.spaces import check_actions, check_shape

ANALYSED = 1_000  # states, with all their images
RANDOM_EPISODES, RANDOM_STEPS = 10, 1_000  # random play is scored until it reaches either
EXPLORATION, FURTHER_STEPS = 0.25, 4_000  # where greedy play meets too few states
ENOUGH = 0.25  # of the states that are wanted
# The play to which an agent's last step in training is compared: its steps, and its random shares.
TRIAL_STEPS, TRIAL_EXPLORATION = 2_000, (0.0, 0.3, 1.0)
UNNORMALISED = Remark(
    "The statistics of NormalizeObservation were frozen in a copy of the environment. Agents see "
    "normalised observations, and symmetries act on them as they are before that."
)
EXPLORED = Remark(
    "The agent's own play meets too few different states, so its layers were also read in "
    f"episodes with {EXPLORATION:.0%} random actions. Its score and residuals were not."
)


class Environment(Domain, Examiner):
    """A Gymnasium environment with a group of symmetries. Pass it to `probe` as the task.

    Args:
        env: An id, an environment, which is copied, or a function that makes one. Symmetries and
            states are given as they are before any `NormalizeObservation`.
        symmetries: The generators, which are verified. By default they are discovered.
        states: The observations to analyse, or how many to sample from random play. By default,
            about 1,000 with their images: an agent's own, or else from random play.
        set_state: Puts the environment into the state behind an observation. Needed only where
            the state is not among its attributes or in MuJoCo; without it, tests are statistical.
        tolerance: How far a transition may be from its image, as a share of a typical step.
        ignore_starts: Discover also the symmetries that move the states in which episodes start.
    """

    def __init__(
        self,
        env: EnvLike,
        symmetries: Sequence[Symmetry] | None = None,
        states: ArrayLike | None = None,
        set_state: SetState | None = None,
        *,
        tolerance: float = TOLERANCE,
        ignore_starts: bool = False,
    ) -> None:
        bare, normalisers = unnormalised(make_env(env))
        # A function is given for what must not be copied, and is called only once.
        like = env if isinstance(env, str) and not normalisers else bare
        another = None if callable(env) else lambda: make_env(like)
        self.simulator = Simulator(bare, normalisers, another)
        self.verifier = Verifier(self.simulator, tolerance, set_state)
        self.claims = None if symmetries is None else [*map(self.simulator.on_rows, symmetries)]
        self.ignore_starts, self._states = ignore_starts, states
        # How often an agent breaks the symmetry matters where it goes, unless a user says where.
        self.residuals_in_play = states is None or np.isscalar(states)
        self._trial: Episodes | None = None

    @property
    def name(self) -> str:
        return self.simulator.name

    @property
    def symmetries(self) -> Sequence[Symmetry]:
        """They act on observations as arrays."""
        return self._verified.generators if self.claims is None else self.claims

    @property
    def group(self) -> Group:
        return self.samples.group

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.simulator.env.action_space

    @property
    def space(self) -> StateSpace:
        return self.samples.space

    @property
    def observations(self) -> Array:
        """(states, ...), in the order of `space`: one element's images after another's."""
        return self.samples.observations

    @cached_property
    def samples(self) -> Samples:
        """The states that were given, or else some of random play."""
        wanted, states = self.count, self._given_states
        if states is None:
            states = self.verifier.played.observations
            rows = np.random.default_rng(0).permutation(len(states))
            states = states[list({states[row].tobytes(): row for row in rows}.values())[:wanted]]
        return self._samples_of(Inputs(self.name, states))

    @cached_property
    def count(self) -> int:
        """As many states as were asked for, or as make about `ANALYSED` with their images."""
        if self._states is None:
            return ANALYSED // max(len(observation_orbits(self.symmetries, self._some).images), 2)
        given = self._given_states
        asked = int(np.asarray(self._states)) if given is None else len(given)
        if not MIN_STATES <= asked <= MOST_TABULATED_STATES:
            raise SymprobeError(
                f"Give {MIN_STATES} to {MOST_TABULATED_STATES} states, not {asked}."
            )
        return asked

    def on(self, observations: Array, player: Player | None = None) -> Self:
        """The same environment on these states, such as an agent's own, and verified on them.

        A discovered symmetry that fails there is dropped with a note, and a claimed one refused.
        Where the state cannot be set, the test needs the agent's `player`.
        """
        verified, own = self._verified.on(self.verifier, observations, player), copy(self)
        for cached in ("samples", "count", "_given_states"):
            vars(own).pop(cached, None)
        own._states, own._verified = observations, verified
        return own

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        if not isinstance(claim, Symmetry):
            raise SymprobeError(
                f"{self.name} has no list of states to divide into classes. Give the claim as "
                "Symmetry(observations=..., actions=...)."
            )
        evidence = self.verifier.claim(self.simulator.on_rows(claim), self._given_states)
        if evidence.holds == "undecided":
            raise SymprobeError(
                f"Play cannot tell whether the map is a symmetry of {self.name}. {evidence.reason}"
                + ("" if self.verifier.setter else " Pass Environment(env, set_state=...).")
            )
        return evidence.counterexample

    def discover(self) -> Discovery:
        if self.claims is not None:
            tested = [(own, self.verifier.claim(own, self._given_states)) for own in self.claims]
            return of_observation_claims(tested, self._some)
        found = discover_group(self.verifier, ignore_starts=self.ignore_starts)
        notes = [UNNORMALISED] if self.simulator.normalisers else []
        return replace(found, notes=[*notes, *found.notes])

    def caveats(self) -> list[str]:
        return [*([UNNORMALISED] if self.simulator.normalisers else []), *self._verified.notes]

    @property
    def examiner(self) -> Examiner:
        return self

    @cached_property
    def interface(self) -> Interface:
        simulator = self.simulator
        env, wrappers = simulator.env, [*wrappers_of(simulator.env), *simulator.normalisers]
        played = simulator.experience(simulator.random_steps(), EXAMPLES)
        return Interface(
            self.name,
            simulator.shown(played.observations),
            env.action_space,
            structure=simulator.structure,
            horizon=env.spec.max_episode_steps if env.spec else None,
            wrappers=tuple(type(wrapper).__name__ for wrapper in reversed(wrappers)),
            observation_space=env.observation_space,
            keywords=env.spec.kwargs if env.spec else None,
            statistics=next((own.obs_rms for own in wrappers if hasattr(own, "obs_rms")), None),
        )

    def examine(self, model: Model, terms: Terms) -> Examination:
        """Let the model play, and show it the samples that this gives."""
        models = [model, *filter(None, [terms.reference])]
        masked, seeds = self._is_masked(models, terms), range(terms.episodes * model.acts)
        episodes = play(self.simulator, model, seeds, masked=masked) if model.acts else []
        played = Episodes.of(episodes) if episodes else None
        has_history = masked or any(one.remembers for one in models)
        is_own = has_history or not (terms.brief or self._states is not None)
        if is_own:
            met, notes = self._states_met(model, episodes, masked=masked)
            # The environment gives masks for the real state, not for its image.
            player = greedy(self.simulator, model) if model.acts and not masked else None
            with model.playing():
                there = self.on(met.states, player)
            notes += [note for note in there.caveats() if note not in self.caveats()]
            samples = replace(met, generators=there.symmetries)
        else:
            samples, notes = self.samples, []
        competence = {"score": float(played.returns.mean())} if played else {}
        found = samples.examination(model, terms, competence)
        visited = samples
        if played and (is_own or self.residuals_in_play):
            visited = replace(samples, inputs=Inputs(self.name, *played[:3]))
        tables = {} if terms.brief else visited.residual_tables(model)
        if tables:
            tables["equivariance"]["in_play"] = visited is not samples
        if tables and is_own:
            tables["equivariance"]["visited"] = visited_share(samples.states, samples.symmetries)
        notes += self._score_notes(played, model, terms.name) if played else []
        return replace(found, notes=[*notes, *found.notes], tables={**tables, **found.tables})

    def competence(self, model: Model, terms: Terms) -> Mapping[str, float]:
        if not model.acts:
            return {}
        masked = self._is_masked([model], terms)
        return {"score": mean_return(self.simulator, model, terms.episodes, masked=masked)}

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool | None:
        simulator = self.simulator
        if before is None or last.shape[1:] != simulator.box.shape or simulator.normalisers:
            return None
        # The play of one checkpoint usually serves the others of its run.
        if self._trial and could_follow(simulator, self._trial, before, last):
            return True
        episodes, kinds = list[list[Transition]](), len(TRIAL_EXPLORATION)
        while sum(map(len, episodes)) < TRIAL_STEPS:
            seeds = range(len(episodes), len(episodes) + kinds)
            episodes += play(simulator, model, seeds, lambda seed: TRIAL_EXPLORATION[seed % kinds])
        self._trial = Episodes.of(episodes)
        return could_follow(simulator, self._trial, before, last)

    @cached_property
    def _given_states(self) -> Array | None:
        """The observations that were given to analyse, as arrays."""
        states: Any = self._states
        if states is None or np.isscalar(states):
            return None
        simulator = self.simulator
        rows = np.array([*map(simulator.pack, states)] if isinstance(states[0], dict) else states)
        if rows.shape[1:] != simulator.box.shape:
            raise SymprobeError(
                f"{self.name} shows observations of shape {simulator.box.shape}, but the states "
                f"have {rows.shape[1:]}."
            )
        return rows

    @cached_property
    def _some(self) -> Array:
        """Observations by whose images the elements of a group can be told apart."""
        steps = self.simulator.random_steps(TELLING_STATES // 10)
        return self.simulator.experience(steps, TELLING_STATES).successors

    @cached_property
    def _verified(self) -> VerifiedGroup:
        given = self._given_states
        if self.claims is not None:
            return claimed(self.verifier, self.claims, given)
        found = discover_group(self.verifier, ignore_starts=self.ignore_starts)
        group = discovered(self.verifier, found, self._some)
        return group if given is None else group.on(self.verifier, given, None)

    def _samples_of(self, inputs: Inputs) -> Samples:
        shown, names = self.simulator.shown, actuator_names(self.simulator.env)
        return Samples(inputs, self.symmetries, self.action_space, shown, output_names=names)

    def _is_masked(self, models: Sequence[Model], terms: Terms) -> bool:
        """Whether the first is given masks. All must fit the environment."""
        for model in models:
            check_shape(model.observation_space, self.interface.examples, self.name)
            check_actions(model.action_space, self.action_space, self.name)
        return models[0].takes_masks and terms.masks is not False

    def _states_met(
        self, model: Model, scored: list[list[Transition]], *, masked: bool
    ) -> tuple[Samples, list[str]]:
        """From these episodes, and more if need be. Random actions are the last resort."""
        episodes = list(scored)

        def met(steps: int, exploration: Callable[[int], float] | None = None) -> Samples:
            if steps:
                seeds = count(len(episodes))
                more = play(self.simulator, model, seeds, exploration, steps=steps, masked=masked)
                episodes.extend(more)
            return self._samples_of(Inputs(self.name, *Episodes.of(episodes)[:3])).picking(
                self.count
            )

        if scored:
            if len((samples := met(0)).states) < self.count:
                samples = met(FURTHER_STEPS)
            if len(samples.states) >= max(ENOUGH * self.count, MIN_STATES):
                return samples, []
        samples = met(FURTHER_STEPS, lambda _: EXPLORATION)
        if len(samples.states) < MIN_STATES:
            raise SymprobeError(
                f"The agent meets only {len(samples.states)} different states in {self.name}. "
                "Choose the states yourself with symprobe.Environment(..., states=...)."
            )
        return samples, [EXPLORED] if scored else []

    @cached_property
    def _random_score(self) -> float:
        episodes: list[list[Transition]] = []
        while len(episodes) < RANDOM_EPISODES and sum(map(len, episodes)) < RANDOM_STEPS:
            episodes += play(self.simulator, None, [len(episodes)])
        return float(Episodes.of(episodes).returns.mean())

    def _score_notes(self, played: Episodes, model: Model, name: str) -> list[str]:
        """A poor score is the one sign of observations that differ from those in training."""
        spec, recorded, returns = self.simulator.env.spec, model.recorded_score, played.returns
        score, margin = returns.mean(), 2 * returns.std() / np.sqrt(len(returns))
        random, solved = self._random_score, spec.reward_threshold if spec else None
        if recorded is not None and score + margin < recorded - abs(recorded - random) / 4:
            against = f"but {recorded:.4g} at the end of its training"
        elif score - margin <= random:
            against = f"which is not clearly more than the {random:.4g} of random actions"
        elif recorded is None and solved is not None and score + margin < solved:
            against = f"and the task counts as solved at {solved:g}"
        else:
            return []
        return [
            f"Poor score: {name} gets {score:.4g}, {against}. If it should do better, check that "
            "its normalisation, its wrappers and the task's version are those of its training."
        ]


class Mirror(Environment):
    """A Gymnasium environment with one claimed symmetry, which need not be its own inverse.

    Args:
        env: As for `Environment`.
        observation: Maps one observation to its image.
        action: Maps one action to its image. For discrete actions, a list of the images will do.
        states: As for `Environment`.
        set_state: Likewise.
    """

    def __init__(
        self,
        env: EnvLike,
        observation: Callable[[Any], Any],
        action: Callable[[Array], ArrayLike] | Sequence[int],
        states: ArrayLike | None = None,
        set_state: SetState | None = None,
    ) -> None:
        symmetry = Symmetry(actions=action, observations=observation)
        super().__init__(env, [symmetry], states, set_state)


def cartpole(states: int = 500) -> Mirror:
    """All four coordinates change sign. States are uniform over the track and the upright range."""
    limits = np.array([2.4, 2.0, 0.2, 2.0])
    drawn = np.random.default_rng(0).uniform(-limits, limits, (states, 4)).astype(np.float32)
    task = Mirror("CartPole-v1", np.negative, [1, 0], drawn)
    task.residuals_in_play = True
    return task
