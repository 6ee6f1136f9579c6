"""Any torch module and any function is read exactly, or refused with a way on."""

import random
import warnings
from collections import namedtuple
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal
from torch.nn import functional as F
from torch.nn.utils import parametrizations

import symprobe
from symprobe import Mirror, SymprobeError, load_task
from symprobe.sources.network import Network
from symprobe.tasks.environments.play import mean_return
from symprobe.tasks.environments.simulator import Simulator

ROOM = load_task("room-small")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def pendulum():
    return Mirror("Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, 20)


class Custom(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self._forward = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self._forward(self, x)


def mlp(*widths):
    layers = [(nn.Linear(a, b), nn.Tanh()) for a, b in pairwise(widths)]
    return nn.Sequential(*[part for pair in layers for part in pair][:-1])


def close(ours, theirs):
    theirs = theirs.detach().float().numpy()
    return np.allclose(ours.reshape(theirs.shape), theirs, atol=1e-5)


def test_every_step_is_a_layer_even_if_it_works_in_place(pole, model_of):
    shared, x = nn.ReLU(inplace=True), torch.tensor(pole.observations)
    module = nn.Sequential(nn.Linear(4, 6), shared, nn.Dropout(), nn.Linear(6, 2), shared)
    layers = model_of(module, pole).respond(pole.observations).layers
    assert list(layers) == ["0", "1", "3", "1#2"]
    assert close(layers["0"], module[0](x)) and close(layers["1"], module[0](x).relu())


@pytest.mark.parametrize("activate", [F.relu, torch.relu, torch.Tensor.relu_, F.gelu, torch.tanh])
def test_a_functional_activation_is_a_layer(activate, pole, model_of):
    module = Custom(lambda m, x: m.q(activate(m.fc(x))), fc=nn.Linear(4, 8), q=nn.Linear(8, 2))
    layers = model_of(module, pole).respond(pole.observations).layers
    name, x = f"fc.{activate.__name__.strip('_')}", torch.tensor(pole.observations)
    assert list(layers) == ["fc", name, "q"]
    assert close(layers["fc"], module.fc(x)) and close(layers[name], activate(module.fc(x)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Custom(lambda m, x: m.rnn(x)[0], rnn=nn.GRU(4, 8)),
        lambda: Custom(lambda m, x: m.rnn(x[None])[0][0], rnn=nn.LSTM(4, 8, batch_first=True)),
        lambda: Custom(lambda m, x: m.t(x[:, None]), t=nn.TransformerEncoderLayer(4, 2, 8)),
        lambda: Custom(lambda m, x: m.fc(x - x.mean(0)), fc=nn.Linear(4, 8)),
        lambda: nn.LSTM(4, 8),
    ],
)
def test_a_batch_that_is_read_as_a_sequence_is_refused(make, pole, model_of):
    with pytest.raises(SymprobeError, match="depend on the other states"):
        model_of(make(), pole)


def test_the_advice_for_a_bare_rnn_works(pole, model_of):
    rnn, seen = nn.GRU(4, 8), pole.observations
    network = Network(rnn, call=lambda module, x, memory: module(x[None], memory))
    context = symprobe.tasks.model.Context(ages=np.tile(np.arange(20), 3))
    (layer,) = model_of(network, pole).respond(seen, context).layers.values()
    assert close(layer, torch.cat([rnn(episode)[0] for episode in torch.tensor(seen).split(20)]))


def test_a_recurrent_cell_is_not_read_without_its_memory(pole, model_of):
    cell = Custom(lambda m, x: m.cell(x), cell=nn.GRUCell(4, 8))
    stack = Custom(lambda m, x: m.b(m.a(x[None])[0])[0], a=nn.LSTM(4, 8), b=nn.LSTM(8, 8))
    for module in cell, stack:
        with pytest.raises(SymprobeError, match="without its memory"):
            model_of(module, pole)
    over_coordinates = Custom(lambda m, x: m.rnn(x.T[..., None])[0], rnn=nn.GRU(1, 8))
    assert model_of(over_coordinates, pole).respond(pole.observations).layers["rnn"].shape == (
        60,
        4,
        8,
    )


def test_what_a_layer_reads_is_a_layer_however_it_was_made(pole, model_of):
    parts = {"fc": nn.Linear(4, 8), "q": nn.Linear(8, 2), "v": nn.Linear(4, 1)}
    module = Custom(lambda m, x: (m.q(m.fc(x.mul_(2)).sin()), m.v(x / 2)), **parts)
    layers = model_of(module, pole).respond(pole.observations).layers
    assert list(layers) == ["fc", "q.input", "q", "v"]
    assert close(layers["q.input"], module.fc(2 * torch.tensor(pole.observations)).sin())


def test_noise_and_hidden_state_are_refused_and_undone(pole, model_of):
    def count(module, x):
        module.calls += 1
        return module.fc(x) + module.calls

    counter = Custom(count, fc=nn.Linear(4, 8))
    counter.register_buffer("calls", torch.zeros(()))
    noisy = Custom(lambda m, x: F.dropout(m.fc(x)), fc=nn.Linear(4, 8))
    for module in counter, noisy:
        with pytest.raises(SymprobeError, match="differently a second time"):
            model_of(module, pole)
    assert counter.calls == 0


@pytest.mark.parametrize("batch_first", [True, False])
def test_attention_over_the_tokens_of_an_observation(batch_first, pole, model_of):
    def tokens(module, x):
        embedded = module.embed(x[..., None]) + module.place(torch.arange(4))
        return embedded if batch_first else embedded.transpose(0, 1)

    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first, norm_first=True).eval()
    parts = {"embed": nn.Linear(1, 8), "place": nn.Embedding(4, 8), "block": block}
    module = Custom(lambda m, x: m.block(tokens(m, x)), **parts)
    responses = model_of(module, pole).respond(pole.observations)
    given = tokens(module, torch.tensor(pole.observations))
    attended = block.self_attn(*[block.norm1(given)] * 3)[0]
    for name, own in ("block.self_attn", attended), ("block", block(given)):
        assert close(responses.layers[name], own if batch_first else own.transpose(0, 1))
    assert "block.linear1.relu" in responses.layers and "place" not in responses.layers
    assert not any("missing" in note for note in model_of(module, pole).notes)


def normed(kind):
    with warnings.catch_warnings(action="ignore"):
        return nn.Sequential(kind(nn.Linear(4, 16)), nn.Tanh(), nn.Linear(16, 2))


@pytest.mark.parametrize(
    "kind",
    [
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.weight_norm,
        parametrizations.spectral_norm,
        parametrizations.orthogonal,
    ],
)
def test_a_parametrised_layer_is_read_and_its_copies_are_fresh(kind, pole, model_of):
    module, x = normed(kind), torch.tensor(pole.observations)
    for _ in range(10):
        module(x)
    model = model_of(module, pole)
    own = model.respond(pole.observations).layers["0"]
    assert close(own, module.eval()[0](x))
    fresh = [model.untrained(seed).respond(pole.observations).layers["0"] for seed in range(3)]
    centred = np.array([layer - layer.mean(axis=0) for layer in (own, *fresh)]).reshape(4, -1)
    assert np.abs(np.corrcoef(centred) - np.eye(4)).max() < 0.6
    assert 0.5 < centred[1:].std(axis=1).min() / centred[0].std() < 2


def test_a_parameter_that_nothing_resets_is_not_kept(pole, model_of):
    weight = nn.Parameter(torch.randn(16, 4))
    model = model_of(Custom(lambda m, x: F.linear(x, m.weight).relu(), weight=weight), pole)
    own, fresh = (m.respond(pole.observations).layers for m in (model, model.untrained()))
    assert list(own) == ["linear", "output"]
    assert abs(np.corrcoef(own["linear"].ravel(), fresh["linear"].ravel())[0, 1]) < 0.5


def test_compiled_modules_are_read(pole, model_of):
    plain, seen = mlp(4, 8, 2), pole.observations
    expected = model_of(plain, pole).respond(seen).layers
    compiled = torch.compile(plain, backend="eager")
    inside = nn.Sequential(torch.compile(plain[0], backend="eager"), *plain[1:])
    for module in compiled, inside:
        model = model_of(module, pole)
        layers = model.respond(seen).layers
        assert list(layers) == list(expected) == list(model.untrained().respond(seen).layers)
        assert all(np.array_equal(layers[name], expected[name]) for name in expected)


@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="This torch makes no TorchScript.")
def test_scripted_layers_are_named_as_missing(pole, model_of):
    plain, seen = mlp(4, 8, 2), pole.observations
    expected = model_of(plain, pole).respond(seen).layers
    with warnings.catch_warnings(action="ignore"):
        hidden = torch.jit.script(plain), torch.jit.trace(plain, torch.tensor(seen))
    for module in hidden:
        model = model_of(module, pole)
        responses = model.respond(seen)
        assert np.allclose(responses.layers["output"], expected["2"], atol=1e-6)
        assert "TorchScript" in model.notes[0]
        assert not np.allclose(model.untrained().respond(seen).layers["output"], expected["2"])


Heads = namedtuple("Heads", "pi v")


@pytest.mark.parametrize(
    "pack",
    [
        lambda logits, value: (logits, value),
        lambda logits, value: (value[:, 0], logits.softmax(1)),
        lambda logits, value: {"logits": logits, "value": value},
        lambda logits, value: (Categorical(logits=logits), value),
        Heads,
    ],
)
def test_structured_outputs_give_actions_and_values(pack, pole, model_of):
    module = Custom(lambda m, x: pack(m.a(x), m.b(x)), a=mlp(4, 8, 2), b=mlp(4, 8, 1))
    responses, x = (
        model_of(module, pole).respond(pole.observations),
        torch.tensor(pole.observations),
    )
    assert np.array_equal(responses.actions, module.a(x).argmax(1))
    assert close(responses.values, module.b(x))
    assert "a.2" in responses.deciding and set(responses.outputs) == {"a.2", "b.2"}
    assert not {"a.1", "b.2"} & set(responses.deciding)


def test_a_dueling_networks_one_head_is_its_action_values(pole, model_of):
    def dueling(m, x):
        advantages = m.a(x)
        return m.b(x) + advantages - advantages.mean(1, keepdim=True)

    module = Custom(dueling, a=mlp(4, 8, 2), b=mlp(4, 8, 1))
    assert model_of(module, pole).respond(pole.observations).outputs == ("output",)


def test_outputs_that_could_be_swapped_are_refused_until_they_are_named(pendulum, model_of):
    module = Custom(lambda m, x: (m.b(x), m.a(x)), a=mlp(3, 8, 1), b=mlp(3, 8, 1))
    with pytest.raises(SymprobeError, match="could be its actions"):
        model_of(module, pendulum)
    seen = pendulum.observations
    responses = model_of(Network(module, actions=1), pendulum).respond(seen)
    assert close(responses.actions, module.a(torch.tensor(seen)))
    assert close(responses.values, module.b(torch.tensor(seen)))
    alone = model_of(module.a, pendulum)
    assert alone.respond(seen).actions is None and "could be an action or a value" in alone.notes[0]


class CleanAgent(nn.Module):
    """In the manner of CleanRL's: no forward, and a sampled action before its log-probability."""

    def __init__(self, inputs, outputs, continuous):
        super().__init__()
        self.one, self.two = mlp(inputs, 8, outputs), mlp(inputs, 8, 1)
        self.spread = nn.Parameter(torch.zeros(outputs)) if continuous else None

    def get_action_and_value(self, x, action=None):
        head = self.one(x)
        odds = Categorical(logits=head) if self.spread is None else Normal(head, self.spread.exp())
        action = odds.sample()
        return action, odds.log_prob(action), odds.entropy(), self.two(x)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_method_that_samples_is_read_as_greedy(continuous, pole, pendulum, model_of):
    task = pendulum if continuous else pole
    agent = CleanAgent(3, 1, True) if continuous else CleanAgent(4, 2, False)
    with pytest.raises(SymprobeError, match=r"no forward.*agent\.get_action_and_value"):
        model_of(agent, task)
    model, x = model_of(agent.get_action_and_value, task), torch.tensor(task.observations)
    responses = model.respond(task.observations)
    assert close(responses.actions, agent.one(x) if continuous else agent.one(x).argmax(1))
    assert close(responses.values, agent.two(x))
    assert np.allclose(model.actor()(task.observations[3:4], None), responses.actions[3], atol=1e-6)
    assert list(responses.layers) == [f"{side}.{n}" for side in ("one", "two") for n in range(3)]


def test_a_submodule_that_is_never_called_is_named(pole, model_of):
    module = Custom(lambda m, x: m.actor(x), actor=mlp(4, 8, 2), critic=mlp(4, 8, 1))
    assert "'critic' were never called" in model_of(module, pole).notes[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_integers_stay_integers(dtype, labyrinth, examined):
    count = labyrinth.mdp.n_states
    module = nn.Sequential(nn.Embedding(count, 8), nn.Flatten(), nn.Linear(8, 4)).to(dtype)
    found = examined(module, load_task(labyrinth, observations=np.arange(count)))
    assert close(found.responses.layers["0"], module[0].weight[labyrinth.live])


def test_an_embedding_of_numbered_states_is_shown_their_numbers(examined):
    module = nn.Sequential(nn.Embedding(16, 8), nn.Linear(8, 4))
    found = examined(module, "FrozenLake-v1")
    assert close(found.responses.layers["0"], module[0].weight[list(map(int, found.space.states))])


def test_an_episode_sets_the_module_at_rest_once_and_leaves_gradients_to_the_environment(
    pole, model_of
):
    module, during = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Linear(8, 2)), []

    def watch(observation):
        during.append((module.training, torch.is_grad_enabled()))
        return observation

    env = gym.wrappers.TransformObservation(gym.make("CartPole-v1"), watch, None)
    assert mean_return(Simulator(env), model_of(module, pole), 1) == len(during) - 1
    assert set(during) == {(False, True)}
    assert module.training


def test_probing_leaves_the_module_and_every_generator_as_they_were(monkeypatch):
    def refuse(*_):
        raise AssertionError("a GPU's generator was seeded")

    module = nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.BatchNorm1d(8), nn.Linear(8, 4))
    module[3].eval()
    pending = module(torch.randn(5, 1, 4, 4)).sum()

    def state():
        weights = [tensor.tolist() for tensor in module.state_dict().values()]
        modes = [(part.training, len(part._forward_hooks)) for part in module.modules()]
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return weights, modes, torch.get_rng_state().tolist(), numpy, random.getstate()

    monkeypatch.setattr(torch.cuda, "manual_seed_all", refuse)
    before = state()
    outcome = symprobe.probe(module, task=ROOM)
    assert state() == before
    pending.backward()
    assert set(outcome.contrasts.between) == {"trained and untrained", "layer and input"}
    assert "acts optimally in" in repr(outcome)


def test_a_module_of_the_wrong_size_is_told_the_shape(model_of):
    with pytest.raises(SymprobeError, match=r"shape \(15, 1, 4, 4\)"):
        model_of(nn.Linear(5, 4), ROOM)


def test_a_function_gives_layers_actions_values_and_untrained_copies(pole, examined, model_of):
    def make(seed):
        first, second = (np.random.default_rng(seed).normal(size=s) for s in ((4, 2), (2, 2)))

        def function(x):
            q = np.tanh(x @ first) @ second
            return {
                "hidden": np.tanh(x @ first),
                "q": q,
                "actions": q.argmax(1),
                "values": q.max(1),
            }

        return function

    seen, network = pole.observations, Network(make(5), untrained=make)
    found, own = examined(network, pole), make(5)(seen)
    assert list(found.responses.layers) == ["hidden", "q", "values"]
    assert np.array_equal(found.responses.actions, own["actions"])
    assert np.allclose(found.space.value, own["values"]) and "score" in found.competence
    fresh = model_of(network, pole).untrained(2).respond(seen).layers
    assert np.allclose(fresh["q"], make(2)(seen)["q"])
    with pytest.raises(SymprobeError, match="depend on the other states"):
        model_of(lambda x: x.cumsum(axis=0), pole)
