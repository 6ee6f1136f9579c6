"""A saved policy that is made of perceptrons alone, run in NumPy.

Most are. Importing torch and Stable-Baselines3 would take longer than all the rest of their probe.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces

from symprobe.sources.forward import NetworkModel
from symprobe.sources.sb3.parameters import Parameters, linear_layers
from symprobe.sources.sb3.pickles import class_name
from symprobe.support.arrays import Array, Bools
from symprobe.symmetry.generator import first_action
from symprobe.tasks.model import Responses, as_actions

SB3, CONTRIB = "stable_baselines3", "sb3_contrib"
ACTOR_CRITIC = f"{SB3}.common.policies.ActorCriticPolicy"
# For each policy: its output's name, the submodules that lead there, and whether a tanh follows.
NETWORKS = {
    ACTOR_CRITIC: ("actor", ["mlp_extractor.policy_net", "action_net"], False),
    f"{SB3}.dqn.policies.DQNPolicy": ("q", ["q_net.q_net"], False),
    f"{CONTRIB}.qrdqn.policies.QRDQNPolicy": ("q", ["quantile_net.quantile_net"], False),
    f"{SB3}.sac.policies.SACPolicy": ("actor", ["actor.latent_pi", "actor.mu"], True),
    f"{CONTRIB}.tqc.policies.TQCPolicy": ("actor", ["actor.latent_pi", "actor.mu"], True),
    f"{SB3}.td3.policies.TD3Policy": ("actor", ["actor.mu"], True),
    f"{CONTRIB}.ars.policies.ARSPolicy": ("actor", ["action_net"], True),
    f"{CONTRIB}.ars.policies.ARSLinearPolicy": ("actor", ["action_net"], False),
}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "torch.nn.modules.activation.ReLU": lambda x: np.maximum(x, 0),
    "torch.nn.modules.activation.Tanh": np.tanh,
}
# With any other option, the policy is left to Stable-Baselines3.
OPTIONS = {"activation_fn", "squash_output", "use_sde", "clip_mean", "ortho_init", "net_arch"}
OPTIONS |= {"log_std_init", "full_std", "use_expln", "n_critics", "n_quantiles", "with_bias"}
OPTIONS |= {"share_features_extractor", "normalize_images"}
UNREAD = ("target", "log_std")  # in the names of weights that the greedy action does not need


class AgentModel(NetworkModel):
    """Target networks are left out. A critic of actions is asked about the greedy one."""

    action_space: spaces.Space[Any]
    has_action_critic = False
    squashes = False  # its actions, to between −1 and 1

    def with_heads(self, responses: Responses) -> Responses:
        names = list(responses.layers)
        heads = [name for name in names if name.rstrip("0123456789") in ("q", "actor", "critic")]
        deciding = [name for name in heads if not name.startswith("critic")]
        if self.has_action_critic:
            deciding += [name for name in names if name.startswith("critic") and "conv" not in name]
        return responses._replace(outputs=tuple(heads), deciding=tuple(deciding))

    def actions_of(self, outputs: Array) -> Array:
        space = self.action_space
        if self.squashes and isinstance(space, spaces.Box):
            shares = 0.5 * (outputs.reshape(-1, *space.shape) + 1.0)
            return np.asarray(space.low + shares * (space.high - space.low))
        return outputs if self.gives_scores else as_actions(outputs, space)

    @property
    def gives_scores(self) -> bool:
        return self.raw and isinstance(self.action_space, spaces.Discrete)


class Perceptrons(AgentModel):
    """Its layers have the names and the values that `PolicyModel` gives them."""

    batch = 2_048

    def __init__(
        self, kind: str, parameters: Parameters, options: Mapping[str, Any], *sides: Any
    ) -> None:
        self.observation_space, self.action_space = sides
        self.parameters, (self._head, actor, squashes) = parameters, NETWORKS[kind]
        relu, tanh = ACTIVATIONS
        stated, usual = options.get("activation_fn"), tanh if kind == ACTOR_CRITIC else relu
        self._activate = ACTIVATIONS[class_name(stated) if stated else usual]
        self.squashes = options.get("squash_output", squashes) and isinstance(sides[1], spaces.Box)
        self._is_orthogonal = kind == ACTOR_CRITIC and options.get("ortho_init", True)
        self._ends_in_tanh = self.squashes and len(actor) == 1
        clips = options.get("use_sde") and kind != ACTOR_CRITIC
        self._limit = (clips and options.get("clip_mean", 2.0)) or np.inf
        critics = {name.split(".")[1] for name in parameters if name.startswith("critic.qf")}
        self.has_action_critic = bool(critics)
        paths = {self._head: actor, "critic": ["mlp_extractor.value_net", "value_net"]}
        paths |= {f"critic{n + 1 if n else ''}": [f"critic.qf{n}"] for n in range(len(critics))}
        self.networks = {
            head: names
            for head, prefixes in paths.items()
            if (names := [name for own in prefixes for name in linear_layers(parameters, own)])
        }

    def forward(
        self, observations: Any, allowed: Bools | None, memory: Any, *, layers: bool
    ) -> tuple[Responses, Any]:
        seen, found = observations.astype(np.float32), dict[str, Array]()
        outputs, values = self._outputs(seen, found), None
        if self.has_action_critic:
            seen = np.hstack([seen, outputs])
        if self._head == "q":
            values = outputs.max(axis=1)
        elif judged := [self._through(head, seen, found) for head in list(self.networks)[1:]]:
            values = np.hstack(judged).mean(axis=1)  # TQC's are quantiles
        return Responses(found if layers else {}, self.actions_of(outputs), values), None

    def choose(self, observations: Any, allowed: Bools | None, memory: Any) -> tuple[Any, Any]:
        return self.actions_of(self._outputs(observations.astype(np.float32), {})), None

    def untrained(self, seed: int = 0) -> "Perceptrons":
        """With an even seed, as Stable-Baselines3 initialises it. An odd one shuffles it."""
        rng, drawn = np.random.default_rng(seed), {}
        for head, layers in self.networks.items():
            for layer in layers:
                shape = self.parameters[f"{layer}.weight"].shape
                for name in f"{layer}.weight", f"{layer}.bias":
                    if (own := self.parameters.get(name)) is None:
                        continue
                    if seed % 2:
                        new = rng.permutation(own.ravel()).reshape(own.shape)
                    elif not self._is_orthogonal:
                        new = rng.uniform(-1, 1, own.shape) / np.sqrt(shape[1])
                    else:
                        gain = 2**0.5 if layer != layers[-1] else 0.01 if head == "actor" else 1
                        new = gain * _orthogonal(shape, rng) if own.ndim == 2 else 0 * own
                    drawn[name] = new.astype(np.float32)
        return self.changed(parameters=drawn)

    def _through(self, head: str, x: Array, found: dict[str, Array]) -> Array:
        """One network's output. Its layers are added to `found`."""
        for number, layer in enumerate(self.networks[head], 1):
            x = x @ self.parameters[f"{layer}.weight"].T + self.parameters.get(f"{layer}.bias", 0)
            if number < len(self.networks[head]):
                found[f"{head}.fc{number}".removeprefix("q.")] = x = self._activate(x)
        found[head] = x
        return x

    def _outputs(self, seen: Array, found: dict[str, Array]) -> Array:
        """The actions before they are brought into their range, or a score for each."""
        outputs = self._through(self._head, seen, found)
        if isinstance(self.action_space, spaces.Discrete):  # QR-DQN has several quantiles of each
            return np.asarray(outputs.reshape(len(seen), -1, self.action_space.n).mean(axis=1))
        mean = outputs.clip(-self._limit, self._limit)
        outputs = np.tanh(mean) if self.squashes else mean
        found[self._head] = outputs if self._ends_in_tanh else mean
        return outputs


def perceptrons(
    kind: str, parameters: Parameters, options: Mapping[str, Any], seen: Any, actions: Any
) -> Perceptrons | None:
    """None unless the policy is plainly one of these, with no weight left over."""
    is_flat = isinstance(seen, spaces.Box) and len(seen.shape) == 1
    is_plain = isinstance(actions, spaces.Box | spaces.Discrete) and not first_action(actions)
    if not (is_flat and is_plain and set(options) <= OPTIONS):
        return None
    if kind == ACTOR_CRITIC and options.get("squash_output") and not options.get("use_sde"):
        return None  # old versions took this, and squashed nothing
    with suppress(KeyError, TypeError, ValueError):  # another class, activation or shape
        model = Perceptrons(kind, parameters, options, seen, actions)
        used = {layer for layers in model.networks.values() for layer in layers}
        rest = (name for name in parameters if name.rpartition(".")[0] not in used)
        found, _ = model.forward(np.zeros((2, *seen.shape)), None, None, layers=False)
        fits = np.asarray(found.actions).shape == (2, *actions.shape)
        if fits and all(any(word in name for word in UNREAD) for name in rest):
            return model
    return None


def _orthogonal(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    basis, triangle = np.linalg.qr(rng.normal(size=sorted(shape, reverse=True)))
    basis *= np.sign(np.diag(triangle))
    return basis if basis.shape == shape else basis.T
