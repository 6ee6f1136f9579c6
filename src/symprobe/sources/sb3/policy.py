"""A Stable-Baselines3 policy as a model."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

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

from symprobe.sources.functions.forms import as_array, count_of, rows_of
from symprobe.sources.functions.layout import Layout, arranged, find_layout, spread
from symprobe.sources.functions.stepping import respond_with
from symprobe.sources.sb3.building import build_policy
from symprobe.sources.sb3.layers import short_layers
from symprobe.sources.torch.fresh import fresh_copy
from symprobe.sources.torch.tracing import tracing
from symprobe.sources.torch.untouched import at_rest, untouched
from symprobe.support.arrays import Array, Bools, Ints
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.tasks.model import ALONE, Context, Model, Player, Responses

HEAD_NAMES = ("q", "actor", "critic")


@dataclass(frozen=True, eq=False)
class PolicyModel(Model):
    """Observations are what the policy itself takes: an array, or a dict of arrays.

    Target networks are left out. A critic of actions is asked about the greedy one.
    """

    policy: Any

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return cast(spaces.Space[Any], self.policy.observation_space)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return cast(spaces.Space[Any], self.policy.action_space)

    @property
    def remembers(self) -> bool:
        return isinstance(self.policy, RecurrentActorCriticPolicy)

    @property
    def takes_masks(self) -> bool:
        return isinstance(self.policy, MaskableActorCriticPolicy)

    def player(self) -> Player:
        state = None

        def act(observation: Any, allowed: Bools | None = None) -> Any:
            nonlocal state
            with untouched(self.policy):
                actions, state = self._predict(rows_of(observation, None), state, allowed)
            return actions[0]

        return act

    def playing(self) -> AbstractContextManager[Any]:
        return at_rest(self.policy)

    def respond(self, observations: Any, context: Context = ALONE) -> Responses:
        count = count_of(observations)
        with untouched(self.policy):
            layout = self._checked_layout(observations, context.allowed, spread(count))
            step = partial(self._step, observations, context.allowed, layout)
            found = respond_with(step, count, context, self.remembers)
        heads = [name for name in found.layers if name.rstrip("0123456789") in HEAD_NAMES]
        deciding = [name for name in heads if not name.startswith("critic")]
        if self._has_action_critic:
            deciding += [n for n in found.layers if n.startswith("critic") and "conv" not in n]
        return found._replace(outputs=tuple(heads), deciding=tuple(deciding))

    def untrained(self, seed: int = 0) -> "PolicyModel":
        return replace(self, policy=fresh_copy(self.policy, seed, _initialise))

    @property
    def _has_action_critic(self) -> bool:
        return hasattr(self.policy, "actor") and hasattr(self.policy, "critic")

    def _predict(self, observations: Any, state: Any, allowed: Bools | None) -> tuple[Array, Any]:
        masks = {"action_masks": allowed} if self.takes_masks else {}
        return cast(
            tuple[Array, Any], self.policy.predict(observations, state, None, True, **masks)
        )

    def _checked_layout(self, observations: Any, allowed: Bools | None, tried: Ints) -> Layout:
        """The recorded pass must choose as the agent's own `predict` does."""

        def run(rows: Ints) -> Responses:
            return self._step(observations, allowed, None, rows, None)[0]

        masks = None if allowed is None else allowed[tried]
        own = self._predict(rows_of(observations, tried), None, masks)[0]
        if not np.allclose(np.asarray(run(tried).actions), own, atol=1e-4):
            raise SymprobeError(
                f"{type(self.policy).__name__}'s forward and predict choose different actions, so "
                "it is unclear which is the agent. Pass symprobe.Network(agent.policy, call=...)."
            )
        return find_layout(lambda rows: run(tried[rows]).layers)

    def _step(
        self,
        observations: Any,
        allowed: Bools | None,
        layout: Layout | None,
        rows: Ints,
        memory: Any,
    ) -> tuple[Responses, Any]:
        policy, count = self.policy, len(rows)
        inputs, _ = policy.obs_to_tensor(rows_of(observations, rows))
        masks = None if allowed is None else allowed[rows]
        with tracing(policy) as trace:
            actions, values, memory = self._forward(inputs, count, masks, memory)
        layers = short_layers(policy, trace)
        if self._has_action_critic:
            with tracing(policy) as trace:
                judged = policy.critic(inputs, actions)  # TQC's are quantiles
            judged = torch.stack(judged, dim=1) if isinstance(judged, tuple) else judged
            values = judged.flatten(1).mean(dim=1)
            layers |= short_layers(policy, trace)
        if layout is not None:
            layers = arranged(layers, layout, count)
        estimates = None if values is None else as_array(values).reshape(count)
        return Responses(layers, self._in_range(as_array(actions)), estimates), memory

    def _forward(
        self, inputs: Any, count: int, masks: Bools | None, memory: Any
    ) -> tuple[Tensor, Tensor | None, Any]:
        """Greedy actions, values and the next memory. Actor and critic share one pass."""
        policy = self.policy
        if isinstance(policy, DQNPolicy | QRDQNPolicy):
            network = policy.q_net if isinstance(policy, DQNPolicy) else policy.quantile_net
            scores = network(inputs).reshape(count, -1, spaces.flatdim(self.action_space)).mean(1)
            return scores.argmax(dim=1), scores.amax(dim=1), None
        if isinstance(policy, RecurrentActorCriticPolicy):
            depth, _, width = policy.lstm_hidden_state_shape
            empty = torch.zeros(depth, count, width, device=policy.device)
            memory = memory or RNNStates((empty, empty), (empty, empty))
            actions, values, _, memory = policy(inputs, memory, empty[0, :, 0], deterministic=True)
            return actions, values, memory
        if isinstance(policy, MaskableActorCriticPolicy):
            actions, values, _ = policy(inputs, deterministic=True, action_masks=masks)
        elif isinstance(policy, ActorCriticPolicy):
            actions, values, _ = policy(inputs, deterministic=True)
        else:
            actions, values = policy._predict(inputs, deterministic=True), None
        return actions, values, None

    def _in_range(self, actions: Array) -> Array:
        space = self.action_space
        actions = actions.reshape(-1, *space.shape or ())
        if not isinstance(space, spaces.Box):
            return actions.astype(np.int64)
        if self.policy.squash_output:
            return np.asarray(self.policy.unscale_action(actions))
        return actions.clip(space.low, space.high)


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
    weights = {name: torch.from_numpy(array) for name, array in read_arrays(path)[0].items()}
    kinds = {"q_net": DQNPolicy, "quantile_net": QRDQNPolicy, "value_net": ActorCriticPolicy}
    kind = next(kinds[part] for name in weights if (part := name.partition(".")[0]) in kinds)
    if any(".cnn." in name for name in weights):
        options["features_extractor_class"] = NatureCNN
    return PolicyModel(build_policy(kind, weights, *sides, **options))
