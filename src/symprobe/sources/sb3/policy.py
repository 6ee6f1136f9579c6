"""A Stable-Baselines3 policy as a model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor

from symprobe.sources.functions.arrays import as_array, count_of, rows_of
from symprobe.sources.functions.batch_axes import (
    TRIALS,
    BatchAxes,
    arranged,
    far_apart,
    find_batch_axes,
)
from symprobe.sources.sb3.building import build_policy
from symprobe.sources.sb3.layers import short_layers
from symprobe.sources.sb3.perceptrons import AgentModel
from symprobe.sources.torch.copies import on_device, untrained_copy
from symprobe.sources.torch.isolation import at_rest, isolated
from symprobe.sources.torch.tracing import tracing
from symprobe.support.arrays import Array, Bools
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.tasks.model import Responses


class PolicyModel(AgentModel):
    """Its observations are what the policy itself takes: an array, or a dict of arrays."""

    def __init__(self, policy: Any, device: str = "cpu") -> None:
        self.policy = policy = on_device(getattr(policy, "_orig_mod", policy), device)
        self.observation_space, self.action_space = policy.observation_space, policy.action_space
        self.remembers = self.recurrent = isinstance(policy, RecurrentActorCriticPolicy)
        self.takes_masks = isinstance(policy, MaskableActorCriticPolicy)
        self.has_action_critic = hasattr(policy, "actor") and hasattr(policy, "critic")
        self.squashes = policy.squash_output
        self._axes: BatchAxes | None = None

    def guard(self) -> AbstractContextManager[Any]:
        return isolated(self.policy)

    def playing(self) -> AbstractContextManager[Any]:
        return at_rest(self.policy)

    def untrained(self, seed: int = 0) -> "PolicyModel":
        return self.changed(policy=untrained_copy(self.policy, seed, _initialise))

    def check(self, observations: Any, allowed: Bools | None) -> None:
        """The recorded pass must choose as the agent's own `predict` does."""
        self._axes, tried = None, far_apart(count_of(observations))
        batches = [
            (rows_of(observations, tried[rows]), None if allowed is None else allowed[tried[rows]])
            for rows in TRIALS
        ]
        trials = [self.forward(*batch, None, layers=True)[0] for batch in batches]
        predicted, _ = self.choose(*batches[0], None)
        if not np.allclose(np.asarray(trials[0].actions), predicted, atol=1e-4):
            raise SymprobeError(
                f"{type(self.policy).__name__}'s forward and predict choose different actions, so "
                "it is unclear which is the agent. Pass symprobe.Network(agent.policy, call=...)."
            )
        self._axes = find_batch_axes([own.layers for own in trials])

    def choose(self, observations: Any, allowed: Bools | None, memory: Any) -> tuple[Any, Any]:
        if self.gives_scores:
            return super().choose(observations, allowed, memory)
        masks = {"action_masks": allowed} if self.takes_masks else {}
        actions, memory = self.policy.predict(observations, memory, None, True, **masks)
        return actions, memory

    def forward(
        self, observations: Any, allowed: Bools | None, memory: Any, *, layers: bool
    ) -> tuple[Responses, Any]:
        policy, count, found = self.policy, count_of(observations), dict[str, Array]()
        inputs, _ = policy.obs_to_tensor(observations)
        with tracing(policy) if layers else nullcontext() as trace:
            actions, scores, values, memory = self._outputs(inputs, count, allowed, memory)
        found |= short_layers(policy, trace) if trace else {}
        if self.has_action_critic:
            with tracing(policy) if layers else nullcontext() as trace:
                judged = policy.critic(inputs, actions)  # TQC's are quantiles
            judged = torch.stack(judged, dim=1) if isinstance(judged, tuple) else judged
            values = judged.flatten(1).mean(dim=1)
            found |= short_layers(policy, trace) if trace else {}
        found = found if self._axes is None else arranged(found, self._axes, count)
        chosen = self.actions_of(as_array(scores() if self.gives_scores else actions))
        estimates = None if values is None else as_array(values).ravel()
        return Responses(found, chosen, estimates), memory

    def _outputs(
        self, inputs: Any, count: int, masks: Bools | None, memory: Any
    ) -> tuple[Tensor, Callable[[], Tensor], Tensor | None, Any]:
        """Greedy actions, what scores discrete ones, values and the next memory, from one pass."""
        policy: Any = self.policy
        if isinstance(policy, DQNPolicy | QRDQNPolicy):
            network = policy.q_net if isinstance(policy, DQNPolicy) else policy.quantile_net
            scores = network(inputs).reshape(count, -1, spaces.flatdim(self.action_space)).mean(1)
            return scores.argmax(dim=1), lambda: scores, scores.amax(dim=1), None
        if self.recurrent:
            depth, _, width = policy.lstm_hidden_state_shape
            empty = torch.zeros(depth, count, width, device=policy.device)
            memory = memory or RNNStates((empty, empty), (empty, empty))
            actions, values, _, memory = policy(inputs, memory, empty[0, :, 0], deterministic=True)
        elif self.takes_masks:
            actions, values, _ = policy(inputs, deterministic=True, action_masks=masks)
        elif isinstance(policy, ActorCriticPolicy):
            actions, values, _ = policy(inputs, deterministic=True)
        else:
            actions = policy._predict(inputs, deterministic=True)
            return actions, lambda: policy.action_net(inputs.float()), None, None
        return actions, lambda: policy.action_dist.distribution.logits, values, memory


def _initialise(policy: Any) -> None:
    """The orthogonal weights that the actor-critic policies begin with."""
    if not getattr(policy, "ortho_init", False):
        return
    hidden = policy.pi_features_extractor, policy.vf_features_extractor, policy.mlp_extractor
    gains = dict.fromkeys(hidden, 2.0**0.5) | {policy.action_net: 0.01, policy.value_net: 1.0}
    for part, gain in gains.items():
        part.apply(partial(BasePolicy.init_weights, gain=gain))


def stored_policy(path: Path, *sides: spaces.Space[Any], **options: Any) -> PolicyModel:
    """A policy that symprobe trained, given its observation and action spaces."""
    weights = read_arrays(path)[0]
    kinds = {"q_net": DQNPolicy, "quantile_net": QRDQNPolicy, "value_net": ActorCriticPolicy}
    kind = next(kinds[part] for name in weights if (part := name.partition(".")[0]) in kinds)
    if any(".cnn." in name for name in weights):
        options["features_extractor_class"] = NatureCNN
    return PolicyModel(build_policy(kind, weights, *sides, **options))
