"""The layers of a policy under short names: `conv1`, `actor.fc2`, `critic.lstm`, `q`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from symprobe.sources.torch.tracing import Layer, Trace, submodules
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
    names: dict[Layer, str] = {}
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


def _is_wanted(policy: Any, layer: Layer) -> bool:
    """Not the spread of the actions, their squashing, or what stock code only joins."""
    squashes = layer.path in ("", "actor") and layer.kind == "activation" and _follows_head(layer)
    made_between = layer.kind == "input" or (layer.kind == "other" and not layer.follows)
    joins = made_between and not any(_within(layer.path, [path]) for path in _own_code(policy))
    return layer.path != "actor.log_std" and not squashes and not joins


def _own_code(policy: Any) -> Iterator[str]:
    """The submodules that are not of a stock class."""
    for path, part in submodules(policy):
        if path and not type(part).__module__.startswith(STOCK):
            yield path


def _follows_head(layer: Layer) -> bool:
    return layer.follows is None or bool(_head_name(layer.follows.path))


def _transforms(layer: Layer) -> bool:
    same_shape = layer.follows is not None and layer.follows.values.shape == layer.values.shape
    return layer.kind in ("activation", "norm") or (layer.kind == "other" and same_shape)


def _heads(layers: Sequence[Layer]) -> dict[Layer, str]:
    last = {_head_name(layer.path): layer for layer in layers if layer.kind == "fc"}
    return {layer: name for name, layer in last.items() if name}


def _head_name(path: str) -> str:
    return _twin(path) or next((name for head, name in HEADS.items() if _within(path, [head])), "")


def _twin(path: str) -> str:
    """`critic`, `critic2` and so on, for the critics of SAC, TD3, DDPG and TQC."""
    if not (found := re.match(r"critic\.qf(\d+)", path)):
        return ""
    return "critic" if found[1] == "0" else f"critic{int(found[1]) + 1}"


def _side(policy: Any, path: str) -> str:
    """A prefix for the layers that only the actor or only a critic has."""
    if twin := _twin(path):
        return f"{twin}."
    if _within(path, CRITIC):
        return "critic."
    extracts = _within(path, ["features_extractor", "actor.features_extractor"])
    if extracts and getattr(policy, "share_features_extractor", True):
        return ""
    if path == "lstm_actor" and policy.shared_lstm:
        return ""
    return "actor." if _within(path, ACTOR) else ""


def _within(path: str, submodules: Sequence[str]) -> bool:
    return any(f"{path}.".startswith(f"{submodule}.") for submodule in submodules)
