"""Stable-Baselines3 policies: rebuilt from their weights, and read layer by layer."""

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor, NatureCNN
from stable_baselines3.dqn.policies import DQNPolicy
from torch import Tensor, nn

from symprobe.sources.torch.module import capture, respond_in_batches
from symprobe.support.errors import SymprobeError
from symprobe.support.files import read_arrays
from symprobe.support.types import Array, Bools, Floats
from symprobe.tasks.model import Responses


@dataclass(frozen=True, eq=False)
class Normalisation:
    """VecNormalize's statistics of the observations."""

    mean: Floats
    var: Floats
    clip: float = 10.0
    epsilon: float = 1e-8

    def __call__(self, observations: Array) -> Floats:
        scores = (observations - self.mean) / np.sqrt(self.var + self.epsilon)
        return np.asarray(scores.clip(-self.clip, self.clip), np.float32)


@dataclass(frozen=True, eq=False)
class PolicyModel:
    """Layers are read after their activation function. Target networks are left out."""

    policy: Any
    normalise: Normalisation | None = None

    def __post_init__(self) -> None:
        recurrent = hasattr(self.policy, "lstm_actor")
        if recurrent or not isinstance(self.policy, DQNPolicy | QRDQNPolicy | ActorCriticPolicy):
            raise SymprobeError("Only the policies of DQN, QR-DQN, PPO and A2C can be read.")

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return cast(spaces.Space[Any], self.policy.observation_space)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return cast(spaces.Space[Any], self.policy.action_space)

    def player(self) -> Callable[[Array], Any]:
        return lambda seen: self.act(seen[None])[0]

    def act(self, observations: Array) -> Array:
        seen = self.normalise(observations) if self.normalise else observations
        return np.asarray(self.policy.predict(seen, deterministic=True)[0])

    def respond(self, observations: Array, starts: Bools | None = None) -> Responses:
        return respond_in_batches(self._respond, observations)

    def untrained(self, seed: int = 0) -> "PolicyModel":
        arguments = copy.deepcopy(self.policy._get_constructor_parameters())
        if isinstance(self.policy, ActorCriticPolicy):
            arguments["share_features_extractor"] = self.policy.share_features_extractor
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return replace(self, policy=type(self.policy)(**arguments))

    def _respond(self, observations: Array) -> Responses:
        policy, own = self.policy, self.act(observations)
        inputs, _ = policy.obs_to_tensor(
            self.normalise(observations) if self.normalise else observations
        )
        if isinstance(policy, ActorCriticPolicy):
            # One call runs the actor and the critic, and a shared extractor only once.
            layers, _ = capture(_actor_critic_layers(policy), lambda: policy(inputs, True))
            layers = dict(sorted(layers.items(), key=lambda item: item[0].startswith("critic")))
            scores, values = layers["actor"], layers["critic"][:, 0]
        else:
            network: Any = policy.q_net if isinstance(policy, DQNPolicy) else policy.quantile_net
            *hidden, head = network.q_net if isinstance(policy, DQNPolicy) else network.quantile_net
            names = _hidden_layers("", network.features_extractor, *hidden) | {head: "q"}
            layers, _ = capture(names, lambda: network(inputs))
            scores = layers["q"].reshape(len(inputs), -1, policy.action_space.n).mean(axis=1)
            values = scores.max(axis=1)
        if discrete := isinstance(policy.action_space, spaces.Discrete):
            agree = np.allclose(scores[np.arange(len(own)), own], scores.max(axis=1))
        else:
            agree = np.allclose(scores.clip(policy.action_space.low, policy.action_space.high), own)
        if not agree:
            raise SymprobeError("The captured outputs do not give the agent's own actions.")
        outputs = ("q",) if "q" in layers else ("actor", "critic")
        received = self.normalise(observations) if self.normalise else None
        return Responses(layers, own if discrete else None, values, received, outputs, outputs[:1])


def stored_policy(path: Path, *sides: spaces.Space[Any], **options: Any) -> PolicyModel:
    """A policy that symprobe trained, given its observation and action spaces."""
    weights = {name: torch.from_numpy(array) for name, array in read_arrays(path)[0].items()}
    return PolicyModel(build_policy(weights, *sides, **options))


def build_policy(
    weights: Mapping[str, Tensor],
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    **options: Any,
) -> Any:
    """The stock policy that has these weights. Their names and shapes give the architecture."""
    weights = _in_current_layout(weights)

    def widths(prefix: str) -> list[int]:
        pattern = re.compile(rf"{prefix}\.(\d+)\.weight")
        found = {int(m[1]): len(w) for name, w in weights.items() if (m := pattern.fullmatch(name))}
        return [found[number] for number in sorted(found)]

    kind: Any
    if q := widths("q_net.q_net"):
        kind, options["net_arch"] = DQNPolicy, q[:-1]
    elif q := widths("quantile_net.quantile_net"):
        kind, options["net_arch"] = QRDQNPolicy, q[:-1]
        options["n_quantiles"] = q[-1] // spaces.flatdim(action_space)
    else:
        sides = {"pi": widths("mlp_extractor.policy_net"), "vf": widths("mlp_extractor.value_net")}
        kind, options["net_arch"] = ActorCriticPolicy, sides
    options["features_extractor_class"] = FlattenExtractor
    if encoded := widths(r".*features_extractor\.linear"):
        sizes = {
            "features_dim": encoded[0],
            "normalized_image": observation_space.dtype != np.uint8,
        }
        options |= {"features_extractor_class": NatureCNN, "features_extractor_kwargs": sizes}
    try:
        with torch.random.fork_rng(devices=[]):
            policy = kind(observation_space, action_space, lambda _: 0.0, **options)
        policy.load_state_dict(weights)
    except (RuntimeError, AssertionError) as error:
        raise SymprobeError(
            "The weights are not those of a stock DQN, QR-DQN, PPO or A2C policy. Load the agent "
            f"yourself, and pass it to symprobe.probe. ({str(error)[:200]})"
        ) from error
    return policy


def _in_current_layout(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Before version 1.8, the extractor had one name, and actor and critic could share layers."""
    shared = sum(name.startswith("mlp_extractor.shared_net") for name in weights)
    current: dict[str, Tensor] = {}
    for name, weight in weights.items():
        if found := re.fullmatch(r"mlp_extractor\.(\w+)_net\.(\d+)\.(\w+)", name):
            side, number, part = found[1], int(found[2]), found[3]
            places = (
                {"policy": number, "value": number} if side == "shared" else {side: number + shared}
            )
            current |= {f"mlp_extractor.{s}_net.{n}.{part}": weight for s, n in places.items()}
        elif name.startswith("features_extractor"):
            current |= {
                prefix + name: weights.get(prefix + name, weight) for prefix in ("", "pi_", "vf_")
            }
        else:
            current[name] = weight
    return current


def _actor_critic_layers(policy: ActorCriticPolicy) -> dict[nn.Module, str]:
    actor, critic = policy.mlp_extractor.policy_net, policy.mlp_extractor.value_net
    if policy.share_features_extractor:
        names = _hidden_layers("", policy.features_extractor)
        names |= _hidden_layers("actor.", actor) | _hidden_layers("critic.", critic)
    else:
        names = _hidden_layers("actor.", policy.pi_features_extractor, actor)
        names |= _hidden_layers("critic.", policy.vf_features_extractor, critic)
    return names | {policy.action_net: "actor", policy.value_net: "critic"}


def _hidden_layers(prefix: str, *parts: nn.Module) -> dict[nn.Module, str]:
    """conv1, conv2, …, fc1, …: each at the activation function that follows it, if one does."""
    leaves = [m for part in parts for m in part.modules() if not any(True for _ in m.children())]
    names, counts = {}, {"conv": 0, "fc": 0}
    for module, following in zip(leaves, [*leaves[1:], None], strict=False):
        if isinstance(module, nn.Conv2d | nn.Linear):
            kind = "fc" if isinstance(module, nn.Linear) else "conv"
            counts[kind] += 1
            activates = following is not None and "activation" in type(following).__module__
            names[following if following is not None and activates else module] = (
                f"{prefix}{kind}{counts[kind]}"
            )
    return names
