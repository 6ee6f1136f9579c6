"""A user's network or checkpoint, shown the states of a task."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gymnasium import spaces
from torch import nn

from symprobe.analysis.representation import Representation
from symprobe.sources import matching
from symprobe.sources.mirrored import FRESH, before_and_after, mirrored_source
from symprobe.sources.model import Model, TorchModel
from symprobe.sources.source import Request, Source
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.types import Array
from symprobe.tasks.mirror import Mirror
from symprobe.tasks.pixels import observe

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
        _load(agent, request, len(task.mdp.actions), partial(matching.shown_by, task)),
        observe(task)[task.live],
    )
    if policy := getattr(model, "policy", None):
        seen = matching.in_own_form(task, policy.observation_space)
        matching.check_actions(
            policy.action_space, spaces.Discrete(len(task.mdp.actions)), task.name
        )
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
        model = _load(source, request, n_actions, partial(matching.follows_dynamics, mirror))
        if policy := getattr(model, "policy", None):
            matching.check_shape(policy.observation_space, seen, mirror.name)
            matching.check_actions(policy.action_space, env.action_space, mirror.name)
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
