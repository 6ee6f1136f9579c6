"""The layers of a policy under short names: `conv1`, `actor.fc2`, `critic.lstm`, `q`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from symprobe.sources.torch.tracing import Trace, TracedLayer, is_within, submodules
from symprobe.support.arrays import Array

# The submodules whose last linear layer is an output.
HEADS = {
    "action_net": "actor",
    "actor.mu": "actor",
    "value_net": "critic",
    "q_net.q_net": "q",
    "quantile_net.quantile_net": "q",
}
STOCK = ("torch.", "stable_baselines3.", "sb3_contrib.")
CRITIC = ("vf_features_extractor", "mlp_extractor.value_net", "value_net", "lstm_critic", "critic")
ACTOR = ("mlp_extractor.policy_net", "action_net", "lstm_actor", "actor", "features_extractor")


def short_layers(policy: Any, trace: Trace) -> dict[str, Array]:
    """Each linear layer after its activation function, and the actor's before the critic's.

    A layer of any other kind keeps the name that it has in the policy.
    """
    traced = {name: layer for name, layer in trace.named().items() if _is_wanted(policy, layer)}
    heads = _heads(list(traced.values()))
    names: dict[TracedLayer, str] = {}
    counts: Counter[str] = Counter()
    layers: dict[str, Array] = {}
    for name, layer in traced.items():
        side = _side(policy, layer.path)
        if layer in heads:
            name = heads[layer]
        elif layer.kind in ("fc", "conv"):
            counts[side + layer.kind] += 1
            name = f"{side}{layer.kind}{counts[side + layer.kind]}"
        elif layer.kind == "rnn" and layer.path.startswith("lstm_"):
            name = f"{side}lstm"
        elif layer.follows in names and _transforms(layer):
            name = names[layer.follows]
        names[layer], layers[name] = name, layer.values
    return dict(sorted(layers.items(), key=lambda item: item[0].startswith("critic")))


def _is_wanted(policy: Any, layer: TracedLayer) -> bool:
    """Not the spread of the actions, their squashing, or what stock code only joins."""
    squashes = layer.path in ("", "actor") and layer.kind == "activation" and _follows_head(layer)
    made_between = layer.kind == "input" or (layer.kind == "other" and not layer.follows)
    joins = made_between and not is_within(layer.path, *_own_code(policy))
    return layer.path != "actor.log_std" and not squashes and not joins


def _own_code(policy: Any) -> Iterator[str]:
    """The submodules that are not of a stock class."""
    for path, part in submodules(policy):
        if path and not type(part).__module__.startswith(STOCK):
            yield path


def _follows_head(layer: TracedLayer) -> bool:
    return layer.follows is None or bool(_head_name(layer.follows.path))


def _transforms(layer: TracedLayer) -> bool:
    same_shape = layer.follows is not None and layer.follows.values.shape == layer.values.shape
    return layer.kind in ("activation", "norm") or (layer.kind == "other" and same_shape)


def _heads(layers: Sequence[TracedLayer]) -> dict[TracedLayer, str]:
    last = {_head_name(layer.path): layer for layer in layers if layer.kind == "fc"}
    return {layer: name for name, layer in last.items() if name}


def _head_name(path: str) -> str:
    return _action_critic(path) or next(
        (name for head, name in HEADS.items() if is_within(path, head)), ""
    )


def _action_critic(path: str) -> str:
    """`critic`, `critic2` and so on, for the critics of SAC, TD3, DDPG and TQC."""
    if not (found := re.match(r"critic\.qf(\d+)", path)):
        return ""
    return "critic" if found[1] == "0" else f"critic{int(found[1]) + 1}"


def _side(policy: Any, path: str) -> str:
    """A prefix for the layers that only the actor or only a critic has."""
    if critic := _action_critic(path):
        return f"{critic}."
    if is_within(path, *CRITIC):
        return "critic."
    extracts = is_within(path, "features_extractor", "actor.features_extractor")
    if extracts and getattr(policy, "share_features_extractor", True):
        return ""
    if path == "lstm_actor" and policy.shared_lstm:
        return ""
    return "actor." if is_within(path, *ACTOR) else ""
