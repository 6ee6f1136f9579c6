"""Testing a symmetry of an environment in the best way that its simulator allows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from symprobe.support.arrays import Array, first
from symprobe.symmetry.balance import imbalance
from symprobe.symmetry.evidence import Evidence
from symprobe.symmetry.experience import Experience, refuted, shown
from symprobe.symmetry.generator import Symmetry
from symprobe.symmetry.means import MAX_TRANSITIONS
from symprobe.symmetry.prediction import PredictionTest
from symprobe.tasks.environments.bodies import is_mujoco
from symprobe.tasks.environments.reflections import Reflection, has_body, reflections
from symprobe.tasks.environments.rollouts import through
from symprobe.tasks.environments.simulator import LONGEST, Player, Simulator
from symprobe.tasks.environments.transitions import UNBOUNDED, SteppingTest, scattered_steps
from symprobe.tasks.environments.twins import Twins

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

    @cached_property
    def played(self) -> Experience:
        if has_body(self.simulator):
            return self.simulator.play(*BODY_PLAY)
        return self.simulator.play(*SHORT_PLAY) if self.simulator.settable else self.episodes

    @cached_property
    def episodes(self) -> Experience:
        """Where play is the test, its episodes are whole, unless they have no end."""
        simulator = self.simulator
        steps, longest = LONG_PLAY
        lengths = np.bincount(simulator.play(LONGEST, LONGEST).episodes)
        if len(lengths) > 1:
            whole = round(WHOLE_EPISODES * lengths[:-1].mean())
            steps, longest = min(max(steps, whole), MAX_TRANSITIONS), LONGEST
        return simulator.play(steps, longest)

    @cached_property
    def scattered(self) -> Experience:
        count = TESTED_BODY_STATES if is_mujoco(self.simulator.env) else TESTED_STATES
        return scattered_steps(self.simulator, self.played, self.simulator.affordable(count))

    @cached_property
    def stepping(self) -> SteppingTest:
        """In the first states of episodes, and in those that scattered steps lead to."""
        played, scattered = self.played, self.scattered
        starts = played.observations[np.unique(played.episodes, return_index=True)[1]]
        states = np.concatenate([scattered.successors[~scattered.terminal], starts])
        return SteppingTest(self.simulator, played, states, self.tolerance)

    @cached_property
    def prediction(self) -> PredictionTest:
        return PredictionTest(self.episodes, self.tolerance)

    @cached_property
    def reflections(self) -> list[Reflection]:
        """The mirrors of its body, if it has one in MuJoCo."""
        return (
            reflections(Twins(self.simulator), self.tolerance) if has_body(self.simulator) else []
        )

    def everywhere(self, symmetry: Symmetry) -> Evidence:
        """Across the observation space if the state can be set, and else where play goes."""
        # A map that twins refute may yet be a symmetry other than the body's mirror.
        if (twin := self._on_twins(symmetry)) and (twin.accepted or not self.simulator.settable):
            return self._named(twin)
        if fault := self._wrong_actions(symmetry):
            return self._named(fault)
        if self.simulator.settable:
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
        if (twin := self._on_twins(symmetry)) and twin.accepted:
            return None
        if self.simulator.settable:
            test = SteppingTest(self.simulator, self.played, states, self.tolerance)
            return self._named(test(symmetry))
        if player is None:
            return None
        played = self.simulator.play(*OWN_PLAY, self._both_ways(symmetry, player))
        outside = self._out_of_bounds(symmetry, played)
        return self._named(outside or PredictionTest(played, self.tolerance)(symmetry))

    def _on_twins(self, symmetry: Symmetry) -> Evidence | None:
        tested = (own.test(symmetry) for own in self.reflections)
        return min(
            filter(None, tested), key=lambda own: (not own.accepted, own.error), default=None
        )

    def _named(self, evidence: Evidence) -> Evidence:
        if evidence.counterexample is None:
            return evidence
        reason = f"The map is not a symmetry of {self.simulator.name}. {evidence.reason}"
        return replace(evidence, counterexample=replace(evidence.counterexample, reason=reason))

    def _both_ways(self, symmetry: Symmetry, player: Player) -> Player:
        """Half of the episodes are played through the map, so that there are data on the images."""
        rng, actions = np.random.default_rng(0), self.simulator.env.action_space
        mapped = through(self.simulator, symmetry, player)

        def explorer() -> Callable[[Any], Any]:
            act = player() if rng.random() < 0.5 else mapped()

            def explore(seen: Any) -> Any:
                own = act(seen)  # always asked, as it may have a memory
                return actions.sample() if rng.random() < EXPLORATION else own

            return explore

        return explorer

    def _wrong_actions(self, symmetry: Symmetry) -> Evidence | None:
        """A simulator would clip a continuous action that is out of range, but fail on others."""
        played, space = self.played, self.simulator.env.action_space
        if played.actions.dtype.kind == "f":
            return None
        actions, rows = np.unique(played.actions, axis=0, return_index=True)
        images = symmetry.map_actions(actions)
        for number, image in enumerate(images):
            if (
                image not in space
                or (images[:number] == image).reshape(number, image.size).all(1).any()
            ):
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
