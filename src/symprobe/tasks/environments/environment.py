"""A Gymnasium environment as something to probe on: samples with symmetries, and a way to play."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from symprobe.analysis.space import StateSpace
from symprobe.mdp.verify import Counterexample
from symprobe.settings.analysis import MOST_TABULATED_STATES
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError
from symprobe.symmetry.evidence import Discovery
from symprobe.symmetry.experience import TOLERANCE
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import Group
from symprobe.symmetry.orbits import TELLING_STATES, observation_orbits, of_observation_claims
from symprobe.tasks.domain import Domain, Partition
from symprobe.tasks.environments.bodies import is_mujoco, physics
from symprobe.tasks.environments.discovery import discover_group
from symprobe.tasks.environments.making import EnvLike, make_env, unnormalised, wrappers_of
from symprobe.tasks.environments.plausible import could_follow
from symprobe.tasks.environments.rollouts import Episode, Game, joined, sample_of_play
from symprobe.tasks.environments.simulator import Player, SetState, Simulator
from symprobe.tasks.environments.verification import Verifier
from symprobe.tasks.environments.verified_group import VerifiedGroup, claimed, discovered
from symprobe.tasks.examination import Examination, Examiner, Interface, Terms
from symprobe.tasks.matching import check_actions, check_shape
from symprobe.tasks.model import Model
from symprobe.tasks.residuals import visited_share
from symprobe.tasks.samples import EXAMPLES, MIN_STATES, Inputs, Samples

ANALYSED = 1_000  # states, with all their images
RANDOM_EPISODES = 3
EXPLORATION, FURTHER_STEPS = 0.25, 4_000  # where greedy play meets too few states
ENOUGH = 0.25  # of the states that are wanted
UNNORMALISED = (
    "The statistics of NormalizeObservation were frozen in a copy of the environment. Agents see "
    "normalised observations, and symmetries act on them as they are before that."
)


class Environment(Domain):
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
        self.simulator = Simulator(bare, set_state, normalisers)
        self.verifier = Verifier(self.simulator, tolerance)
        self.claims = None if symmetries is None else [*map(self.simulator.on_rows, symmetries)]
        self.ignore_starts, self._states = ignore_starts, states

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
    def chosen_states(self) -> bool:
        """Whether the states were given, so that an agent's own should not replace them."""
        return self._states is not None

    @cached_property
    def samples(self) -> Samples:
        """The states that were given, or else some of random play."""
        states = self.given_states
        count = self.count if states is None else len(states)
        if not MIN_STATES <= count <= MOST_TABULATED_STATES:
            raise SymprobeError(
                f"Give {MIN_STATES} to {MOST_TABULATED_STATES} states, not {count}."
            )
        states = sample_of_play(self.verifier.played, count) if states is None else states
        inputs, shown = Inputs(self.name, states), self.simulator.shown
        return Samples(
            inputs, self.symmetries, self.action_space, shown, output_names=self._joints()
        )

    @property
    def space(self) -> StateSpace:
        return self.samples.space

    @property
    def observations(self) -> Array:
        """(states, ...), in the order of `space`: one element's images after another's."""
        return self.samples.observations

    def on(self, observations: Array, player: Player | None = None) -> Self:
        """The same environment on these states, such as an agent's own, and verified on them.

        A discovered symmetry that fails there is dropped with a note, and a claimed one refused.
        Where the state cannot be set, the test needs the agent's `player`.
        """
        verified, own = self._verified.on(self.verifier, observations, player), copy(self)
        for cached in ("samples", "count", "given_states"):
            vars(own).pop(cached, None)
        own._states, own._verified = observations, verified
        return own

    @property
    def examiner(self) -> Examiner:
        return EnvironmentExaminer(self)

    def verify(
        self, claim: Symmetry | Partition, *, keep_actions: bool = False
    ) -> Counterexample | None:
        if not isinstance(claim, Symmetry):
            raise SymprobeError(
                f"{self.simulator.name} has no list of states to divide into classes. Give the "
                "claim as Symmetry(observations=..., actions=...)."
            )
        evidence = self.verifier.claim(self.simulator.on_rows(claim), self.given_states)
        if evidence.holds == "undecided":
            raise SymprobeError(
                f"Play cannot tell whether the map is a symmetry of {self.name}. {evidence.reason}"
                + ("" if self.simulator.settable else " Pass Environment(env, set_state=...).")
            )
        return evidence.counterexample

    def discover(self) -> Discovery:
        if self.claims is None:
            found = discover_group(self.verifier, ignore_starts=self.ignore_starts)
            return replace(found, notes=[*self._normalisation_notes, *found.notes])
        tested = [(own, self.verifier.claim(own, self.given_states)) for own in self.claims]
        return of_observation_claims(tested, sample_of_play(self.verifier.played, TELLING_STATES))

    def caveats(self) -> list[str]:
        return [*self._normalisation_notes, *self._verified.notes]

    @property
    def _normalisation_notes(self) -> list[str]:
        return [UNNORMALISED] if self.simulator.normalisers else []

    @cached_property
    def given_states(self) -> Array | None:
        """The observations that were given to analyse, as arrays."""
        states: Any = self._states
        if states is None or np.isscalar(states):
            return None
        rows = np.array(
            [*map(self.simulator.pack, states)] if isinstance(states[0], dict) else states
        )
        if rows.shape[1:] != self.simulator.box.shape:
            raise SymprobeError(
                f"{self.simulator.name} shows observations of shape {self.simulator.box.shape}, "
                f"but the states have {rows.shape[1:]}."
            )
        return rows

    @cached_property
    def _verified(self) -> VerifiedGroup:
        if self.claims is None:
            found = discovered(self.verifier, self.ignore_starts)
            given = self.given_states
            return found if given is None else found.on(self.verifier, given, None)
        return claimed(self.verifier, self.claims, self.given_states)

    def _joints(self) -> list[str]:
        """In MuJoCo, the name of each actuator, or else of what it drives."""
        if not is_mujoco(self.simulator.env):
            return []
        model = physics(self.simulator.env)[0]
        driven = zip(map(model.actuator, range(model.nu)), model.actuator_trnid[:, 0], strict=True)
        names = [
            own.name or (model.joint(joint).name if own.trntype == 0 else "")
            for own, joint in driven
        ]
        return names if all(names) else []

    @cached_property
    def count(self) -> int:
        """As many as were asked for, or as make about `ANALYSED` with their images."""
        if self._states:
            return int(np.asarray(self._states))
        states = sample_of_play(self.verifier.played, TELLING_STATES)
        return ANALYSED // max(len(observation_orbits(self.symmetries, states).images), 2)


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
    return Mirror("CartPole-v1", np.negative, [1, 0], drawn)


@dataclass(frozen=True, eq=False)
class EnvironmentExaminer(Examiner):
    """It lets a model play, and examines it on the samples that this gives."""

    environment: Environment

    @cached_property
    def interface(self) -> Interface:
        simulator = self.environment.simulator
        env, seen = simulator.env, simulator.env.observation_space
        wrappers = [*wrappers_of(env), *simulator.normalisers]
        return Interface(
            simulator.name,
            simulator.shown(Game(simulator, None).episode(0).observations[:EXAMPLES]),
            env.action_space,
            structure=None if isinstance(seen, spaces.Box) else seen,
            horizon=env.spec.max_episode_steps if env.spec else None,
            wrappers=tuple(type(wrapper).__name__ for wrapper in reversed(wrappers)),
            observation_space=seen,
            keywords=env.spec.kwargs if env.spec else None,
            statistics=next((own.obs_rms for own in wrappers if hasattr(own, "obs_rms")), None),
        )

    def examine(self, model: Model, terms: Terms) -> Examination:
        environment, game = self.environment, self._game(model, terms)
        if terms.reference:
            self._check(terms.reference)
        played = [game.episode(seed) for seed in range(terms.episodes)] if model.acts else []
        scores = [episode.score for episode in played]
        competence = {"score": float(np.mean(scores))} if scores else {}
        # The environment gives masks for the real state, not for its image.
        player = game.player if model.acts and not game.masked else None
        models = filter(None, (model, terms.reference))
        with_history = game.masked or any(one.remembers for one in models)
        if with_history or not (terms.brief or environment.chosen_states):
            met, notes = self._states_met(game, played)
            with game.playing():
                own = environment.on(met.states, player)
            samples = replace(met, generators=own.symmetries)
            visited = replace(samples, inputs=self._inputs(played)) if played else samples
        else:
            own, notes = environment, []
            samples = visited = environment.samples
        found = samples.examination(model, terms, competence)
        notes += [note for note in own.caveats() if note not in environment.caveats()]
        found = replace(found, notes=[*notes, *self._score_notes(scores, terms), *found.notes])
        if terms.brief:
            return found
        tables = visited.residual_tables(model)
        if tables and samples is not own.samples:
            states = samples.states
            shares = [visited_share(states, g.map_observations(states)) for g in own.symmetries]
            tables["equivariance"]["visited"] = shares
        return replace(found, tables={**tables, **found.tables})

    def competence(self, model: Model, terms: Terms) -> Mapping[str, float]:
        if not model.acts:
            return {}
        game = self._game(model, terms)
        scores = [game.episode(seed).score for seed in range(terms.episodes)]
        return {"score": float(np.mean(scores))}

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool | None:
        if before is None or last.shape[1:] != self.interface.examples.shape[1:]:
            return None
        simulator = self.environment.simulator
        return None if simulator.normalisers else could_follow(Game(simulator, model), before, last)

    def _check(self, model: Model) -> None:
        interface = self.interface
        check_shape(model.observation_space, interface.examples, interface.name)
        check_actions(model.action_space, interface.action_space, interface.name)

    def _game(self, model: Model, terms: Terms) -> Game:
        self._check(model)
        is_masked = model.takes_masks and terms.masks is not False
        return Game(self.environment.simulator, model, is_masked)

    def _inputs(self, episodes: Sequence[Episode]) -> Inputs:
        masks = [episode.allowed for episode in episodes if episode.allowed is not None]
        allowed = np.concatenate(masks) if masks else None
        return Inputs(self.environment.name, *joined(episodes), allowed)

    def _states_met(self, game: Game, greedy: Sequence[Episode]) -> tuple[Samples, list[str]]:
        """From these episodes, and more if need be. Random actions are the last resort."""
        usual, played = self.environment.samples, list(greedy)
        count = len(usual.states)

        def met(exploration: float, steps: int) -> Samples:
            while steps > 0:
                played.append(game.episode(len(played), exploration))
                steps -= len(played[-1].observations)
            return replace(usual, inputs=self._inputs(played)).picking(count)

        if greedy:
            if len((samples := met(0.0, 0)).states) < count:
                samples = met(0.0, FURTHER_STEPS)
            if len(samples.states) >= max(ENOUGH * count, MIN_STATES):
                return samples, []
        samples = met(EXPLORATION, FURTHER_STEPS)
        if len(samples.states) < MIN_STATES:
            raise SymprobeError(
                f"The agent meets only {len(samples.states)} different states in "
                f"{self.interface.name}. Choose the states yourself with "
                "symprobe.Environment(..., states=...)."
            )
        note = (
            "The agent's own play meets too few different states, so its layers were also read in "
            f"episodes with {EXPLORATION:.0%} random actions. Its score and residuals were not."
        )
        return samples, [note] if greedy else []

    @cached_property
    def _random_score(self) -> float:
        game = Game(self.environment.simulator, None)
        return float(np.mean([game.episode(seed).score for seed in range(RANDOM_EPISODES)]))

    def _score_notes(self, scores: Sequence[float], terms: Terms) -> list[str]:
        """A poor score is the one sign of observations that differ from those in training."""
        if not scores:
            return []
        spec, recorded = self.environment.simulator.env.spec, terms.recorded_score
        score, margin = np.mean(scores), 2 * np.std(scores) / np.sqrt(len(scores))
        random, solved = self._random_score, spec.reward_threshold if spec else None
        if recorded is not None and score + margin < recorded - abs(recorded - random) / 4:
            against = f"but {recorded:.4g} at the end of its training"
        elif score - margin <= random:
            against = f"and random actions {random:.4g}"
        elif recorded is None and solved is not None and score + margin < solved:
            against = f"and the task counts as solved at {solved:g}"
        else:
            return []
        return [
            f"Poor score: {terms.name} gets {score:.4g}, {against}. If it should do better, its "
            "normalisation, its wrappers or the task's version differ from those of its training, "
            "and the findings are not those of the agent as it was trained."
        ]
