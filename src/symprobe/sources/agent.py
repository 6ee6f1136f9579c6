"""A user's network or checkpoint, shown the states of a task."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from torch import nn

from symprobe.analysis.representation import Representation
from symprobe.sources.mirrored import FRESH, before_and_after, mirrored_source
from symprobe.sources.model import Model, TorchModel
from symprobe.sources.source import Request, Source
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.types import Array
from symprobe.tasks.mirror import Mirror
from symprobe.tasks.pixels import observe
from symprobe.tasks.task import Task

EPISODES, MAX_EPISODE_STEPS = 10, 5_000


def read_agent(agent: Any, request: Request) -> Source:
    """`agent` is the path of a Stable-Baselines3 .zip, such an agent or policy, or a module."""
    if request.mirror:
        return _read_on_mirror(agent, request, request.mirror)
    if request.task is None:
        raise SymprobeError(f"To run {request.name}, give the task that it acts in with --task.")
    if request.settings.reference:
        raise SymprobeError("--reference is for continuous tasks. This one has an optimal policy.")
    task = request.task
    model, seen = (
        _load(agent, request, len(task.mdp.actions), partial(_shown, task)),
        observe(task)[task.live],
    )
    if policy := getattr(model, "policy", None):
        seen = _in_own_form(task, policy.observation_space)
        _check_actions(policy.action_space, spaces.Discrete(len(task.mdp.actions)), task.name)
    responses, untrained = model.respond(seen), model.untrained()
    details = {}
    if responses.actions is not None:
        details["optimal_share"] = float(task.solution.optimal[task.live, responses.actions].mean())
    notes = [FRESH] * bool(untrained)
    found = Representation(
        task.space.states, responses.layers, request.name, details=details, notes=notes
    )
    both = before_and_after(found, seen, untrained)
    if seen.ndim == 1:  # state numbers reach the network as one-hot vectors
        both[0] = both[0].select(list(responses.layers))
    return Source(both)


def mean_return(
    mirror: Mirror, act: Callable[[Array], Array], episodes: int = EPISODES, seed: int = 0
) -> float:
    env, total = mirror.environment, 0.0
    for episode in range(episodes):
        seen, _ = env.reset(seed=seed + episode)
        for _ in range(MAX_EPISODE_STEPS):
            seen, reward, terminal, timed_out, _ = env.step(act(seen[None])[0])
            total += float(reward)
            if terminal or timed_out:
                break
    return total / episodes


def _read_on_mirror(agent: Any, request: Request, mirror: Mirror) -> Source:
    env, seen = mirror.environment, mirror.observations

    def load(source: Any) -> Model:
        n_actions = getattr(env.action_space, "n", None)
        model = _load(source, request, n_actions, partial(_follows, mirror))
        if policy := getattr(model, "policy", None):
            _check_shape(policy.observation_space, seen, mirror.name)
            _check_actions(policy.action_space, env.action_space, mirror.name)
        return model

    model, reference = load(agent), request.settings.reference
    responses, untrained, details = model.respond(seen), model.untrained(), {}
    if responses.actions is not None:
        act: Any = getattr(model, "act", lambda observations: model.respond(observations).actions)
        details["score"] = mean_return(mirror, act)
    return mirrored_source(
        mirror.space,
        seen,
        responses,
        untrained,
        load(Path(reference)).respond(seen).actions if reference else None,
        source=request.name,
        details=details,
        notes=[FRESH] * bool(untrained),
    )


def _load(
    agent: Any,
    request: Request,
    n_actions: int | None,
    is_raw: Callable[[Array | None, Array], bool],
) -> Model:
    if isinstance(agent, nn.Module) and not hasattr(agent, "obs_to_tensor"):
        return TorchModel(agent, n_actions)
    require("sb3")
    from symprobe.sources.checkpoint import Checkpoint
    from symprobe.sources.policy import Normalisation, PolicyModel

    if isinstance(agent, Path):
        return Checkpoint(agent).model(request.settings.normalisation, is_raw)
    if isinstance(agent, nn.Module):
        raise SymprobeError("Pass the agent and not its policy: only it knows its normalisation.")
    wrapper = agent.get_vec_normalize_env()
    if wrapper is not None and wrapper.norm_obs:
        moments = wrapper.obs_rms.mean, wrapper.obs_rms.var
        return PolicyModel(agent.policy, Normalisation(*moments, wrapper.clip_obs, wrapper.epsilon))
    last, original = agent._last_obs, agent._last_original_obs
    unknown = agent.get_env() is None and last is not None and last.dtype.kind == "f"
    if unknown and request.settings.normalisation != "none" and not is_raw(original, last):
        raise SymprobeError(
            f"{request.name} seems to have been trained on normalised observations. Give it its "
            'VecNormalize with agent.set_env(env), or pass normalisation="none" if it needs none.'
        )
    return PolicyModel(agent.policy)


def _shown(task: Task, original: Array | None, last: Array) -> bool:
    """Whether a finite task has these very observations. Another shape is reported later."""
    seen = observe(task)
    if last.shape[1:] != seen.shape[1:]:
        return True
    return bool(np.isclose(seen, last[0]).reshape(len(seen), -1).all(axis=1).any())


def _follows(mirror: Mirror, original: Array | None, last: Array) -> bool:
    """Whether the last observations came straight from the environment.

    On-policy agents record original ones only under VecNormalize. Off-policy agents always do:
    without it, they are the step before.
    """
    env = mirror.environment
    if original is None or last.shape[1:] != env.observation_space.shape:
        return True
    starts = np.array([env.reset(seed=seed)[0] for seed in range(200)])
    slack = np.ptp(starts, axis=0) / 10
    restarted = ((starts.min(0) - slack <= last) & (last <= starts.max(0) + slack)).all()
    actions = range(getattr(env.action_space, "n", 0) * mirror.settable)
    stepped = [[mirror.step(before, action)[0] for action in actions] for before in original]
    close = [
        np.allclose(after, now, 1e-4, 1e-5)
        for steps, now in zip(stepped, last, strict=True)
        for after in steps
    ]
    return any(close) or bool(restarted and len(actions))


def _in_own_form(task: Task, space: spaces.Space[Any]) -> Array:
    if isinstance(space, spaces.Discrete):
        states = task.space.states
        if (
            not all(state.isdigit() and int(state) < space.n for state in states)
            or space.n > task.mdp.n_states
        ):
            raise SymprobeError(f"The agent knows {space.n} numbered states, unlike {task.name}.")
        return np.array(states).astype(np.int64)
    seen = observe(task)[task.live]
    _check_shape(space, seen, task.name)
    if space.dtype == np.uint8 and not np.array_equal(seen, seen.clip(0, 255).round()):
        raise SymprobeError(
            f"The agent takes pixels from 0 to 255, which {task.name} does not show."
        )
    return seen.astype(space.dtype)


def _check_shape(space: spaces.Space[Any], seen: Array, name: str) -> None:
    """Stable-Baselines3 moves the channels of an image first by itself, but nothing else."""
    shape = seen.shape[1:]
    if space.shape != shape and not (
        space.dtype == np.uint8 and space.shape == (*shape[-1:], *shape[:-1])
    ):
        raise SymprobeError(
            f"The agent takes observations of shape {space.shape}, but {name} shows {shape}."
        )


def _check_actions(own: spaces.Space[Any], offered: spaces.Space[Any], name: str) -> None:
    if type(own) is not type(offered) or spaces.flatdim(own) != spaces.flatdim(offered):
        raise SymprobeError(f"The agent's actions are {own}, but those of {name} are {offered}.")
