"""A Stable-Baselines3 agent that is in memory."""

from typing import Any

from torch import nn

from symprobe.sources.sb3.policy import Normalisation, PolicyModel
from symprobe.support.errors import SymprobeError
from symprobe.tasks.domain import Domain


def live_model(agent: Any, name: str, normalisation: str | None, domain: Domain) -> PolicyModel:
    if isinstance(agent, nn.Module):
        raise SymprobeError("Pass the agent and not its policy: only it knows its normalisation.")
    wrapper = agent.get_vec_normalize_env()
    if wrapper is not None and wrapper.norm_obs:
        moments = wrapper.obs_rms.mean, wrapper.obs_rms.var
        return PolicyModel(agent.policy, Normalisation(*moments, wrapper.clip_obs, wrapper.epsilon))
    last, original = agent._last_obs, agent._last_original_obs
    unknown = agent.get_env() is None and last is not None and last.dtype.kind == "f"
    if unknown and normalisation != "none" and not domain.could_show(last, original):
        raise SymprobeError(
            f"{name} seems to have been trained on normalised observations. Give it its "
            'VecNormalize with agent.set_env(env), or pass normalisation="none" if it needs none.'
        )
    return PolicyModel(agent.policy)
