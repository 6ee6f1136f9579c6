"""A live Stable-Baselines3 agent: the wrappers of its environment, and a tracker in its `learn`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from stable_baselines3.common import vec_env
from stable_baselines3.common.callbacks import BaseCallback
from torch import nn

from symprobe.sources.forward import NetworkModel
from symprobe.sources.preparation import Normalise
from symprobe.sources.sb3.policy import PolicyModel
from symprobe.sources.sb3.record import (
    TrainingRecord,
    other_statistics,
    recent_return,
    statistics_missing,
)
from symprobe.sources.sb3.wrappers import NORMALISE, Wrapper, behind_wrappers, check_keywords
from symprobe.sources.statistics import read_statistics
from symprobe.support.errors import SymprobeError
from symprobe.tasks.examination import Examiner

TRIED_OBSERVATIONS = 32
REMOTE_ATTRIBUTES = {
    "NormalizeObservation": ("obs_rms", "epsilon"),
    "TimeFeatureWrapper": ("_max_steps", "_test_mode"),
}


def load_live(
    agent: Any, name: str, normalisation: str | None, examiner: Examiner, device: str
) -> NetworkModel:
    interface, stated = examiner.interface, read_statistics(normalisation)
    if isinstance(agent, nn.Module):
        if normalisation is None:
            raise SymprobeError(
                "Pass the agent and not its policy, since only the agent knows its normalisation. "
                'Or pass normalisation="vecnormalize.pkl", or "none".'
            )
        model = PolicyModel(agent, device)
        return behind_wrappers(model, [NORMALISE], stated, TrainingRecord(), interface)
    if not isinstance(agent.policy, nn.Module):
        raise SymprobeError(
            f"The policy of {name} is no torch module. Pass a function from observations to a "
            "dict of its layers, with its `actions` and `values`."
        )
    _check_predict(agent, name)
    record = TrainingRecord(
        agent.num_timesteps,
        agent._last_obs,
        agent._last_original_obs,
        replays=hasattr(agent, "buffer_size"),
        score=recent_return([float(episode["r"]) for episode in agent.ep_info_buffer or ()]),
        environments=agent.n_envs,
    )
    model, env = PolicyModel(agent.policy, device), agent.get_env()
    wrappers, seen = list(_wrappers(env)), model.policy.observation_space
    normaliser = agent.get_vec_normalize_env()
    running = normaliser.obs_rms if normaliser and normaliser.norm_obs else {}
    running = running if isinstance(running, Mapping) else {None: running}
    # While an agent is in the environment that it learns in, that shows what it saw.
    if learning := env is not None and record.last is not None:
        check_keywords(_keywords(env, interface.name), interface)
    if normalisation is None:
        own = [keywords["obs_rms"] for _, keywords in wrappers if "obs_rms" in keywords]
        if not learning and any(map(record.cannot_have_had, running.values())):
            raise other_statistics(name, "VecNormalize", "name their file as normalisation=")
        if not learning and any(map(record.cannot_have_had, own)):
            raise other_statistics(name, "its environment's NormalizeObservation")
        record.check_normaliser(name, seen, interface, own if learning else None)
        if moments := {key: (part.mean.copy(), part.var.copy()) for key, part in running.items()}:
            stated = Normalise(moments, normaliser.clip_obs, normaliser.epsilon)
    if NORMALISE not in wrappers:  # as in the zoo, it comes before a frame stack
        wrappers.insert(sum(kind != "VecFrameStack" for kind, _ in wrappers), NORMALISE)
    wrapped = behind_wrappers(model, wrappers, stated, record, interface)
    is_known = normalisation or normaliser or (learning and interface.wrappers is not None)
    if not is_known and record.may_be_normalised(examiner, seen, wrapped):
        raise statistics_missing(name, "Give it its VecNormalize with agent.set_env(env), or pass")
    return wrapped


def _check_predict(agent: Any, name: str) -> None:
    """Only the policy is read, so a `predict` of the user's own must choose as that does."""
    module = getattr(agent.predict, "__module__", None) or ""
    if module.partition(".")[0] in ("stable_baselines3", "sb3_contrib"):
        return
    space = batch_space(agent.observation_space, TRIED_OBSERVATIONS)
    space.seed(0)
    seen, was_training = space.sample(), agent.policy.training
    own, plain = (one.predict(seen, deterministic=True)[0] for one in (agent, agent.policy))
    agent.policy.set_training_mode(was_training)
    if np.shape(own) != np.shape(plain) or not np.allclose(own, plain):
        raise SymprobeError(
            f"The predict method of {name} chooses other actions than its policy, so its layers do "
            "not show what it does. Pass a function from observations to a dict of its layers and "
            'its `actions`. Or probe the policy alone: agent.policy, with normalisation="none".'
        )


def _wrappers(env: Any) -> Iterator[Wrapper]:
    """The names and keywords of those around a vectorised environment, from the inside out."""
    if isinstance(env, vec_env.VecEnvWrapper):
        yield from _wrappers(env.venv)
        if isinstance(env, vec_env.VecFrameStack):
            stack: Any = env.stacked_obs
            first = getattr(stack, "channels_first", None)
            order = {True: "first", False: "last", None: None}[first]
            yield "VecFrameStack", {"n_stack": stack.n_stack, "channels_order": order}
        else:
            yield NORMALISE if isinstance(env, vec_env.VecNormalize) else (type(env).__name__, {})
    elif hasattr(env, "envs"):
        yield from _wrappers(env.envs[0])
    elif isinstance(env, gym.Wrapper):
        yield from _wrappers(env.env)
        if not isinstance(env, gym.RewardWrapper):
            yield type(env).__name__, {name.lstrip("_"): value for name, value in vars(env).items()}
    elif isinstance(env, vec_env.SubprocVecEnv):
        yield from _remote_wrappers(env)


def _keywords(env: Any, task: str) -> dict[str, Any]:
    """Those that a vectorised environment was made with, if it is that task."""
    inner = env.unwrapped
    spec = inner.envs[0].unwrapped.spec if isinstance(inner, vec_env.DummyVecEnv) else None
    keywords = spec.kwargs if spec and spec.id == task else {}
    return {key: value for key, value in keywords.items() if key != "render_mode"}


def _remote_wrappers(env: vec_env.SubprocVecEnv) -> Iterator[Wrapper]:
    """Those in another process, by their printed form. Fetching them whole could crash it."""
    if env.closed:
        raise SymprobeError(
            "The agent's environments are closed, so their wrappers cannot be listed. Probe it "
            "before env.close(), or give it others like them with agent.set_env(env)."
        )
    (printed,) = env.env_method("__str__", indices=0)
    names = re.findall(r"<(\w+)(?=<)", printed)
    # The innermost is the environment itself, if it is followed by its id.
    for name in reversed(names if printed.rstrip(">").endswith(" instance") else names[:-1]):
        wanted = REMOTE_ATTRIBUTES.get(name, ())
        yield name, {own.lstrip("_"): env.get_attr(own, indices=0)[0] for own in wanted}


class TrackerCallback(BaseCallback):
    """It measures between rollouts, where the weights have just been updated.

    `steps` are those at which the tracker has measured so far.
    """

    def __init__(
        self, track: Callable[[Any, int], Mapping[str, float]], steps: Sequence[int], every: int
    ) -> None:
        super().__init__()
        self._track, self._steps, self._every = track, steps, every

    def _on_rollout_start(self) -> None:
        self._measure(self._every)

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._measure(1)

    def _measure(self, gap: int) -> None:
        step = self.model.num_timesteps
        if self._steps and 0 <= step - self._steps[-1] < max(gap, 1):
            return
        for name, number in self._track(self.model, step).items():
            # The tables of text cut long names short, and raise when two then collide.
            self.logger.record(f"symprobe/{name}", number, exclude=("stdout", "log"))
        self.logger.dump(step)
