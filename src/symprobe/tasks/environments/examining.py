"""A model in an environment: what it is shown, what it answers and what it scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np

from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import UNLABELLED, Relation
from symprobe.analysis.space import StateSpace
from symprobe.support.errors import SymprobeError
from symprobe.support.types import Array, Bools, Ints
from symprobe.tasks.environments.behaviour import behaviour_table
from symprobe.tasks.environments.plausible import could_follow
from symprobe.tasks.environments.playing import Episode, Game, distinct_states, joined
from symprobe.tasks.examination import Examination, Examiner, Interface, Terms
from symprobe.tasks.matching import check_actions, check_shape
from symprobe.tasks.model import ALONE, Context, Model, Responses

if TYPE_CHECKING:
    from symprobe.tasks.environments.environment import Environment

EXAMPLES, RANDOM_EPISODES = 50, 3
EXPLORATION, FURTHER_STEPS = 0.25, 4_000  # where greedy play meets too few states
MIN_STATES = 10
CIRCULAR = (
    "The policy labels are each agent's own actions, so near its output the policy finding is "
    "circular. `symprobe probe --reference` takes them from another agent instead."
)


@dataclass(frozen=True, eq=False)
class EnvironmentExaminer(Examiner):
    environment: "Environment"

    @cached_property
    def interface(self) -> Interface:
        simulator = self.environment.simulator
        env, shown = simulator.env, simulator.env.observation_space
        return Interface(
            simulator.name,
            Game(simulator, None).episode(0).observations[:EXAMPLES],
            env.action_space,
            structure=None if isinstance(shown, gym.spaces.Box) else shown,
            horizon=env.spec.max_episode_steps if env.spec else None,
            wrappers=tuple(_wrapper_names(env)),
        )

    def examine(self, model: Model, terms: Terms) -> Examination:
        game, reference = self._game(model, terms), terms.reference
        if reference:
            self._check(reference)
        played = [game.episode(seed) for seed in range(terms.episodes)] if model.acts else []
        scores = [episode.score for episode in played]
        competence = {"score": float(np.mean(scores))} if scores else {}
        own, seen, context = self._shown(game, played, terms)
        responses = model.respond(seen, context)
        labels = reference.respond(seen, context).actions if reference else None
        found = examination_of(own.space, seen, responses, competence, labels)
        notes = [note for note in own.caveats() if note not in self.environment.caveats()]
        notes += [*self._score_notes(scores, terms), *found.notes]
        found = replace(found, notes=notes, context=context)
        if terms.brief:
            return found
        stages = {"trained": responses}
        if fresh := model.untrained():
            stages = {"untrained": fresh.respond(seen, context), **stages}
        # The environment gives masks for the real state, not for its image.
        player = game.player if model.acts and not game.masked else None
        with game.playing():
            behaviour = behaviour_table(own, stages, player, scores)
        return replace(found, tables={"behaviour": behaviour} if len(behaviour) else {})

    def competence(self, model: Model, terms: Terms) -> Mapping[str, float]:
        if not model.acts:
            return {}
        game = self._game(model, terms)
        scores = [game.episode(seed).score for seed in range(terms.episodes)]
        return {"score": float(np.mean(scores))}

    def could_show(self, last: Array, before: Array | None, model: Model) -> bool | None:
        if before is None or last.shape[1:] != self.interface.examples.shape[1:]:
            return None
        return could_follow(Game(self.environment.simulator, model), before, last)

    def _check(self, model: Model) -> None:
        interface = self.interface
        check_shape(model.observation_space, interface.examples, interface.name)
        check_actions(model.action_space, interface.action_space, interface.name)

    def _game(self, model: Model, terms: Terms) -> Game:
        self._check(model)
        return Game(self.environment.simulator, model, model.takes_masks and terms.masks)

    def _shown(
        self, game: Game, greedy: Sequence[Episode], terms: Terms
    ) -> tuple["Environment", Array, Context]:
        """The environment on the states to analyse, and what a model is shown for them.

        They are those of its own play, unless the user chose others and these need no history.
        """
        environment, models = self.environment, filter(None, (game.model, terms.reference))
        with_history = game.masked or any(model.remembers for model in models)
        if not with_history and (terms.brief or environment.chosen_states):
            return environment, environment.observations, ALONE
        played, picked = self._sampled(game, greedy)
        # Masks that come in `info` cannot be handed to a player that another runs.
        player = game.player if greedy and not game.masked else None
        with game.playing():
            own = environment.on(joined(played)[0][picked], player)
        if with_history:
            return own, *_mapped_histories(own, played, picked)
        return own, own.observations, ALONE

    def _sampled(self, game: Game, greedy: Sequence[Episode]) -> tuple[list[Episode], Ints]:
        """The episodes, with more if need be, and the steps in them that are analysed."""
        environment, played = self.environment, list(greedy)
        count = len(environment.space.states) // environment.group.order

        def picked() -> Ints:
            return distinct_states(environment.images(joined(played)[0]), count)

        if played and len(steps := picked()) == count:
            return played, steps
        further = 0
        while further < FURTHER_STEPS:
            played.append(game.episode(len(played), EXPLORATION))
            further += len(played[-1].observations)
        if len(steps := picked()) < MIN_STATES:
            raise SymprobeError(
                f"The agent meets only {len(steps)} different states in {self.interface.name}. "
                "Choose the states yourself with symprobe.Environment(..., states=...)."
            )
        return played, steps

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


def examination_of(
    space: StateSpace,
    observations: Array,
    responses: Responses,
    competence: Mapping[str, float],
    reference_actions: Array | None = None,
) -> Examination:
    """With no exact solution, `policy` is the agent's own or a reference's, and value its own."""
    actions = responses.actions if reference_actions is None else reference_actions
    pairs, notes = Pairs(len(space.states)), []
    kinds = {"all": np.ones(len(pairs), bool)}
    kinds |= {relation.name: pairs.related(relation.labels) for relation in space.tested}
    if actions is not None:
        policy = _policy(actions, responses.deciding if reference_actions is None else ())
        symmetries = [relation.controlled_for([policy]) for relation in space.tested]
        space = replace(space, tested=[*symmetries, policy])
        alike = pairs.of_relation(policy)
        word = "same" if policy.points is None else "similar"
        kinds |= {f"{word} action": alike, "different action": ~alike}
        if reference_actions is None:
            notes.append(CIRCULAR)
    if not space.tested:
        raise SymprobeError(
            f"There is nothing to test: {space.name} has no known symmetry, and the network "
            "gives no actions. Pass one that does, or give a symmetry with --generators."
        )
    if responses.values is not None:
        space = replace(space, value=responses.values.astype(float), continuous_value=True)
    return Examination(space, observations, responses, competence, kinds, notes)


def _policy(actions: Array, defined_by: tuple[str, ...]) -> Relation:
    flat = actions.reshape(len(actions), -1)
    if actions.dtype.kind == "f":
        nobody = np.full(len(flat), UNLABELLED)
        return Relation("policy", nobody, points=flat.astype(float), defined_by=defined_by)
    taken, labels = np.unique(flat, axis=0, return_inverse=True)
    names = [" ".join(map(str, action)) for action in taken.tolist()]
    return Relation("policy", labels, defined_by=defined_by, is_action=True, label_names=names)


def _mapped_histories(
    own: "Environment", played: Sequence[Episode], picked: Ints
) -> tuple[Array, Context]:
    """Every episode under every element of the group, so that an image has the image of a past."""
    rows, ages = joined(played)
    images = own.images(rows)
    read = (np.arange(len(images))[:, None] * len(rows) + picked).ravel()
    masks = [episode.allowed for episode in played if episode.allowed is not None]
    allowed = _mapped_masks(own, np.concatenate(masks)) if masks else None
    return np.concatenate(images), Context(np.tile(ages, len(images)), read, allowed)


def _mapped_masks(own: "Environment", allowed: Bools) -> Bools:
    """(elements × steps, actions). In an image, the images of the actions are on offer."""
    if own.group.order == 1:
        return allowed
    if not isinstance(own.simulator.env.action_space, gym.spaces.Discrete):
        raise SymprobeError(
            "A symmetry can be applied only to the masks of Discrete actions. With --no-masks, the "
            "agent may choose any action."
        )
    permutations = own.action_images(np.arange(allowed.shape[1]))
    return np.concatenate([allowed[:, np.argsort(image)] for image in permutations])


def _wrapper_names(env: object) -> Iterator[str]:
    while isinstance(env, gym.Wrapper):
        yield type(env).__name__
        env = env.env
