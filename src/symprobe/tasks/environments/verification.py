"""Testing a symmetry of an environment in the best way that its simulator allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice
from typing import Any

import numpy as np

from symprobe.support.arrays import Array, Bools, first
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.experience import Experience, refuted, shown
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.group import MAX_ORDER
from symprobe.symmetry.prediction import MAX_TRANSITIONS, PredictionTest, imbalance
from symprobe.tasks.environments.body_mirrors import MirrorTest, has_body, mirror_tests
from symprobe.tasks.environments.physics import is_mujoco
from symprobe.tasks.environments.play import exploring
from symprobe.tasks.environments.replays import Replayer
from symprobe.tasks.environments.rollout import LONGEST
from symprobe.tasks.environments.simulator import Player, Simulator
from symprobe.tasks.environments.state_setting import SetState, StateSetter, state_setter
from symprobe.tasks.environments.stepping import UNBOUNDED, SteppingTest, scattered_steps
from symprobe.tasks.model import Policy

# Steps, and the longest episode. Where the state can be set, play only has to propose.
SHORT_PLAY, LONG_PLAY, OWN_PLAY = (8_000, 40), (24_000, 250), (10_000, 250)
BODY_PLAY, WHOLE_EPISODES = (3_000, 40), 96
TESTED_STATES, TESTED_BODY_STATES = 4_000, 1_500
EXPLORATION = 0.2
BOUNDS_SLACK = 0.01  # of the range between the bounds


@dataclass(frozen=True, eq=False)
class Verifier:
    """`tolerance` is how far a transition may be from its image, as a share of a typical step."""

    simulator: Simulator
    tolerance: float
    set_state: SetState | None = None

    @cached_property
    def setter(self) -> StateSetter | None:
        return state_setter(self.simulator, self.set_state)

    @cached_property
    def played(self) -> Experience:
        if not (has_body(self.simulator) or self.setter):
            return self.episodes
        steps, longest = BODY_PLAY if has_body(self.simulator) else SHORT_PLAY
        return self.simulator.experience(self.simulator.random_steps(longest), steps)

    @cached_property
    def episodes(self) -> Experience:
        """Where play is the test, its episodes are whole, unless they have no end."""
        simulator, (steps, longest) = self.simulator, LONG_PLAY
        whole = simulator.random_steps()
        trial = list(islice(whole, simulator.affordable(LONGEST)))
        if not (ended := trial[-1].episode):
            return simulator.experience(simulator.random_steps(longest), steps)
        length = sum(step.episode != ended for step in trial) / ended
        steps = min(max(steps, round(WHOLE_EPISODES * length)), MAX_TRANSITIONS)
        return simulator.experience(chain(trial, whole), steps)

    @cached_property
    def scattered(self) -> Experience:
        assert self.setter
        states = TESTED_BODY_STATES if is_mujoco(self.simulator.env) else TESTED_STATES
        return scattered_steps(self.setter, self.played, self.simulator.affordable(states))

    @cached_property
    def stepping(self) -> SteppingTest:
        """In the first states of episodes, and in those that scattered steps lead to."""
        assert self.setter
        played, scattered = self.played, self.scattered
        starts = played.observations[np.unique(played.episodes, return_index=True)[1]]
        states = np.concatenate([scattered.successors[~scattered.terminal], starts])
        return SteppingTest(self.setter, played, states, self.tolerance)

    @cached_property
    def prediction(self) -> PredictionTest:
        return PredictionTest(self.episodes, self.tolerance)

    @cached_property
    def mirrors(self) -> list[MirrorTest]:
        """Those of its body, if it has one in MuJoCo."""
        if not has_body(self.simulator):
            return []
        return mirror_tests(Replayer(self.simulator), self.tolerance)

    def everywhere(self, symmetry: Symmetry) -> Evidence:
        """Across the observation space if the state can be set, and else where play goes."""
        # A map that replays refute may yet be a symmetry other than the body's mirror.
        if (replayed := self._on_replays(symmetry)) and (replayed.accepted or not self.setter):
            return self._named(replayed)
        if fault := self._wrong_actions(symmetry):
            return self._named(fault)
        if self.setter:
            return self._named(self.stepping(symmetry))
        evidence = self._out_of_bounds(symmetry, self.episodes) or self.prediction(symmetry)
        if not evidence.counterexample:
            evidence = imbalance(self.episodes, symmetry, self.tolerance) or evidence
        return self._named(evidence)

    def claim(self, symmetry: Symmetry, states: Array | None) -> Evidence:
        """Everywhere, and in the given states too."""
        evidence = self.everywhere(symmetry)
        there = self.on(symmetry, states, None) if states is not None else None
        return there if there and evidence.accepted and not there.accepted else evidence

    def on(self, symmetry: Symmetry, states: Array, player: Player | None) -> Evidence | None:
        """In an agent's own states. If those cannot be set, that takes the agent's `player`."""
        if (replayed := self._on_replays(symmetry)) and replayed.accepted:
            return None
        if self.setter:
            test = SteppingTest(self.setter, self.played, states, self.tolerance)
            return self._named(test(symmetry))
        if player is None:
            return None
        simulator, (steps, longest) = self.simulator, OWN_PLAY
        both_ways = _both_ways(simulator, symmetry, player)
        explorer = exploring(both_ways, simulator.env.action_space, lambda _: EXPLORATION)
        episodes = simulator.episodes(explorer, count(), longest)
        played = simulator.experience(chain.from_iterable(episodes), steps)
        outside = self._out_of_bounds(symmetry, played)
        return self._named(outside or PredictionTest(played, self.tolerance)(symmetry))

    def _on_replays(self, symmetry: Symmetry) -> Evidence | None:
        tested = filter(None, (own.test(symmetry) for own in self.mirrors))
        return min(tested, key=lambda own: (not own.accepted, own.error), default=None)

    def _named(self, evidence: Evidence) -> Evidence:
        if evidence.counterexample is None:
            return evidence
        reason = f"The map is not a symmetry of {self.simulator.name}. {evidence.reason}"
        return replace(evidence, counterexample=replace(evidence.counterexample, reason=reason))

    def _wrong_actions(self, symmetry: Symmetry) -> Evidence | None:
        """A simulator would clip a continuous action that is out of range, but fail on others."""
        played, space = self.played, self.simulator.env.action_space
        if played.actions.dtype.kind == "f":
            return None
        actions, rows = np.unique(played.actions, axis=0, return_index=True)
        images = symmetry.map_actions(actions)
        for number, image in enumerate(images):
            if image not in space or image.tolist() in images[:number].tolist():
                problem = "like another" if image in space else f"which is not in {space}"
                reason = f"It sends action {actions[number]} to {image}, {problem}."
                state = symmetry.map_observations(played.observations[rows[[number]]])[0]
                return refuted(np.inf, played, rows[number], state, reason)
        return None

    def _out_of_bounds(self, symmetry: Symmetry, played: Experience) -> Evidence | None:
        box = self.simulator.box
        low, high = (
            bound.ravel().clip(-UNBOUNDED, UNBOUNDED) * 1.0 for bound in (box.low, box.high)
        )
        slack = BOUNDS_SLACK * np.minimum(high - low, np.ptp(played.states, axis=0) + 1e-6)
        images = symmetry.map_observations(played.observations).reshape(len(played), -1)
        ours, theirs = (
            ((states < low - slack) | (states > high + slack)).any(axis=1)
            for states in (played.states, images)
        )
        # Some environments do not keep to their own bounds.
        if ours.any() or (row := first(theirs)) is None:
            return None
        reason = (
            f"Play reaches {shown(played.observations[row])}, but its image {shown(images[row])} "
            "is outside the observation space."
        )
        return refuted(np.inf, played, row, images[row], reason)


def _both_ways(simulator: Simulator, symmetry: Symmetry, player: Player) -> Player:
    """Half of the episodes are played as g⁻¹·π(g·s), so that there are data on the images."""
    actions = images = simulator.random_actions(100, seed=0)
    period = 1  # how often the map of the actions must be applied to undo itself
    while period < MAX_ORDER:
        if np.allclose(images := symmetry.map_actions(images), actions, atol=1e-4):
            break
        period += 1

    def mapped_player(seeds: Sequence[int]) -> Policy:
        act = player(seeds)
        mapped = np.flatnonzero([np.random.default_rng([seed, 1]).random() < 0.5 for seed in seeds])

        def policy(seen: Array, allowed: Bools | None) -> Any:
            seen[mapped] = symmetry.map_observations(seen[mapped])
            chosen = np.array(act(seen, allowed))
            for _ in range(period - 1):
                chosen[mapped] = symmetry.map_actions(chosen[mapped])
            return chosen

        return policy if len(mapped) else act

    return mapped_player
