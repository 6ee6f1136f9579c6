"""A model in an environment: what it is shown, what it answers and what it scores."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np

from symprobe.analysis.pairs import Pairs
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.support.types import Array
from symprobe.tasks.domain import Examination
from symprobe.tasks.environments.simulator import Simulator
from symprobe.tasks.matching import check_actions, check_shape
from symprobe.tasks.model import Model, Responses

if TYPE_CHECKING:
    from symprobe.tasks.environments.environment import Environment

EPISODES, MAX_EPISODE_STEPS = 10, 5_000
CIRCULAR = (
    "The policy labels are each agent's own actions, so near its output the policy finding is "
    "circular. `symprobe probe --reference` takes them from another agent instead."
)


def examine(environment: "Environment", model: Model, reference: Model | None) -> Examination:
    simulator, seen = environment.simulator, environment.observations
    for one in filter(None, (model, reference)):
        check_shape(one.observation_space, seen, simulator.name)
        check_actions(one.action_space, environment.action_space, simulator.name)
    responses, competence = model.respond(seen), {}
    if responses.actions is not None:
        competence["score"] = mean_return(simulator, model)
    reference_actions = reference.respond(seen).actions if reference else None
    return examination_of(environment.space, seen, responses, competence, reference_actions)


def examination_of(
    space: StateSpace,
    observations: Array,
    responses: Responses,
    competence: Mapping[str, float],
    reference_actions: Array | None = None,
) -> Examination:
    """With no exact solution, `policy` is the agent's own or a reference's, and value its own."""
    actions = responses.actions if reference_actions is None else reference_actions
    pairs, notes = Pairs(len(observations)), []
    kinds = {"all": np.ones(len(pairs), bool)}
    kinds |= {relation.name: pairs.related(relation.labels) for relation in space.tested}
    if actions is not None:
        defined_by = responses.deciding if reference_actions is None else ()
        policy = Relation("policy", actions, defined_by=defined_by, is_action=True)
        symmetries = [relation.controlled_for([policy]) for relation in space.tested]
        space = replace(space, tested=[*symmetries, policy])
        same = pairs.related(actions)
        kinds |= {"same action": same, "different action": ~same}
        if reference_actions is None:
            notes.append(CIRCULAR)
    if responses.values is not None:
        space = replace(space, value=responses.values.astype(float), continuous_value=True)
    return Examination(space, observations, responses, competence, kinds, notes)


def mean_return(simulator: Simulator, model: Model, episodes: int = EPISODES) -> float:
    total = 0.0
    for episode in range(episodes):
        seen, _ = simulator.env.reset(seed=episode)
        act = model.player()
        for _ in range(MAX_EPISODE_STEPS):
            seen, reward, terminal, timed_out, _ = simulator.env.step(act(seen))
            total += float(reward)
            if terminal or timed_out:
                break
    return total / episodes


def could_show(simulator: Simulator, last: Array, original: Array | None) -> bool:
    """On-policy agents record original observations only under VecNormalize.

    Off-policy agents always do: without it, they are the step before.
    """
    env = simulator.env
    if original is None or last.shape[1:] != env.observation_space.shape:
        return True
    if not simulator.settable or not isinstance(env.action_space, gym.spaces.Discrete):
        return False
    starts = np.array([env.reset(seed=seed)[0] for seed in range(200)])
    slack = np.ptp(starts, axis=0) / 10
    if ((starts.min(0) - slack <= last) & (last <= starts.max(0) + slack)).all():
        return True
    return any(
        np.allclose(simulator.step(before, action).observation, now, 1e-4, 1e-5)
        for before, now in zip(original, last, strict=True)
        for action in range(env.action_space.n)
    )
