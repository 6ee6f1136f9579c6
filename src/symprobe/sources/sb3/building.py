"""Stock policies, rebuilt from their weights and their options."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.ars import policies as ars
from sb3_contrib.common.maskable import policies as maskable
from sb3_contrib.common.recurrent import policies as recurrent
from sb3_contrib.qrdqn import policies as qrdqn
from sb3_contrib.tqc import policies as tqc
from stable_baselines3.common import policies as common
from stable_baselines3.common import torch_layers
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.dqn import policies as dqn
from stable_baselines3.sac import policies as sac
from stable_baselines3.td3 import policies as td3
from torch import nn

from symprobe.agents.draws import own_draws
from symprobe.sources.sb3.parameters import Parameters, in_current_layout, linear_layers
from symprobe.sources.sb3.pickles import Inert, as_numbers, class_name
from symprobe.sources.torch.isolation import TURN

# The only classes that a file can ask for.
POLICIES: dict[str, type[BasePolicy]] = {
    f"{module.__name__}.{name}": kind
    for module in (common, dqn, sac, td3, ars, maskable, recurrent, qrdqn, tqc)
    for name, kind in vars(module).items()
    if name.endswith("Policy") and name != "BasePolicy"
}
ACTIVATIONS = {
    f"{kind.__module__}.{kind.__name__}": kind
    for kind in (nn.Identity, *(getattr(nn, name) for name in nn.modules.activation.__all__))
}
EXTRACTORS = {
    f"{torch_layers.__name__}.{name}": getattr(torch_layers, name)
    for name in ("FlattenExtractor", "NatureCNN", "CombinedExtractor")
}


class OwnCode(Exception):
    """A file needs more than stock classes. The message says what."""


def rebuild_policy(kind: str, weights: Parameters, stored: Mapping[str, Any], *sides: Any) -> Any:
    """From the name of its class, and its options as they were pickled."""
    readers = {"activation_fn": _activation, "features_extractor_class": _extractor}
    stock = _stock(POLICIES, "policy", kind)
    options = {name: readers.get(name, _plain)(value) for name, value in stored.items()}
    try:
        return build_policy(stock, weights, *sides, **options)
    except (RuntimeError, AssertionError, TypeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise OwnCode(f"its weights do not fit a stock {kind} ({cause})") from error


def build_policy(
    kind: Any,
    weights: Parameters,
    observation_space: spaces.Space[Any],
    action_space: spaces.Space[Any],
    **options: Any,
) -> Any:
    """The widths come from the weights, as the meaning and the defaults of `net_arch` have changed.

    Raises:
        RuntimeError: If a weight is missing, left over or of another shape.
    """
    weights = in_current_layout(weights)

    def widths(prefix: str) -> list[int]:
        return [len(weights[f"{name}.weight"]) for name in linear_layers(weights, prefix)]

    if q := widths("q_net.q_net"):
        options["net_arch"] = q[:-1]
    elif q := widths("quantile_net.quantile_net"):
        options |= {"net_arch": q[:-1], "n_quantiles": q[-1] // spaces.flatdim(action_space)}
    elif critic := widths("critic.qf0"):
        actor = widths("actor.latent_pi") or widths("actor.mu")[:-1]
        options["net_arch"] = {"pi": actor, "qf": critic[:-1]}
    elif not issubclass(kind, ars.ARSPolicy):
        actor, critic = widths("mlp_extractor.policy_net"), widths("mlp_extractor.value_net")
        options["net_arch"] = {"pi": actor, "vf": critic}
    if not issubclass(kind, ars.ARSPolicy):
        options |= {"lr_schedule": lambda _: 0.0, "optimizer_class": _no_optimiser}
    with TURN, own_draws(0):
        policy = kind(observation_space, action_space, **options)
    policy.load_state_dict({name: torch.as_tensor(own) for name, own in weights.items()})
    return policy


def _no_optimiser(*_: Any, **__: Any) -> None:
    """Nothing is trained, and the first optimiser that is made takes seconds to import."""


def _stock(classes: Mapping[str, Any], role: str, name: str) -> Any:
    if name not in classes:
        raise OwnCode(f"its {role} is {name}")
    return classes[name]


def _activation(stored: Any) -> Any:
    if isinstance(stored, Inert) and stored.origin == "functools.partial":
        function, arguments, keywords, _ = stored.state
        return partial(_activation(function), *_plain(arguments), **_plain(keywords or {}))
    return _stock(ACTIVATIONS, "activation", class_name(stored))


def _extractor(stored: Any) -> Any:
    return _stock(EXTRACTORS, "feature extractor", class_name(stored))


def _plain(stored: Any) -> Any:
    if isinstance(stored, dict):
        return {key: _plain(value) for key, value in stored.items()}
    if isinstance(stored, list | tuple):
        return [_plain(value) for value in stored]
    if isinstance(stored, Inert) and stored.origin.startswith("numpy"):
        return as_numbers(stored).tolist()
    if isinstance(stored, Inert | type):
        raise OwnCode(f"its policy_kwargs hold {class_name(stored)}")
    return stored
