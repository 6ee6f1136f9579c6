import copy

import numpy as np
import pytest
import torch

from symprobe import View, load_task, observe
from symprobe.agents.fast import corrections
from symprobe.agents.fast.network import FastNetwork
from symprobe.agents.network import AgentNetwork, Head
from symprobe.agents.tabulated import TabulatedNetwork
from symprobe.tasks.finite.observations import Scenes

RNG = np.random.default_rng(0)
MAZE = load_task("labyrinth-small")
CASES = {
    "stride 1": (observe(MAZE), 1),
    "stride 2": (observe(MAZE), 2),
    "stride 3": (observe(MAZE), 3),
    "no background": (observe(MAZE, View(subtract_background=True)), 2),
    "one-hot": (np.eye(12, dtype=np.float32), 2),
    "features": (RNG.normal(size=(12, 5)).astype(np.float32), 2),
    "rows of features": (RNG.normal(size=(12, 2, 3)).astype(np.float32), 2),
    "colour, not square": (RNG.integers(3, size=(12, 3, 6, 9)).astype(np.float32), 2),
}
each_case = pytest.mark.parametrize(("seen", "stride"), CASES.values(), ids=CASES)


def twins(seen, stride):
    torch.manual_seed(0)
    network = AgentNetwork(seen.shape[1:], {"a": Head(4), "b": Head(1, hidden_layer=True)}, stride)
    return network, copy.deepcopy(network)


def loss(layers):
    waves = (layers["a"] * torch.linspace(-1, 2, len(layers["a"]))[:, None]).sin()
    return waves.sum() + layers["b"].square().sum()


@each_case
@pytest.mark.parametrize("states", [None, np.array([7, 2, 3])], ids=["all", "some"])
def test_outputs_and_gradients_equal_the_plain_networks(seen, stride, states):
    plain, twin = twins(seen, stride)
    fast = FastNetwork(twin, Scenes.of(seen), 0.01)
    shown = seen if states is None else seen[states]
    assert np.array_equal(Scenes.of(seen).dense(states), shown)
    expected, found = plain(torch.from_numpy(shown)), fast(states)
    for name in "fc1", "fc2", "a", "b_fc", "b":
        torch.testing.assert_close(found[name], expected[name], atol=1e-5, rtol=1e-5)
    for layers in expected, found:
        (loss(layers) + layers["fc1"].sin().mean() + layers["fc2"].square().mean()).backward()
    fast.backward()
    for name, weight in plain.named_parameters():
        error = torch.from_numpy(fast.parameters.gradients()[name]) - weight.grad
        assert error.norm() < 1e-4 * weight.grad.norm(), name


@pytest.mark.parametrize("table", [FastNetwork, TabulatedNetwork])
@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_steps_equal_pytorchs_adamw(table, max_norm):
    seen, stride = CASES["colour, not square"]
    plain, twin = twins(seen, stride)
    start = copy.deepcopy(plain.state_dict())
    ours, optimiser = (
        table(twin, Scenes.of(seen), 0.01),
        torch.optim.AdamW(plain.parameters(), 1e-3),
    )
    for number in range(1, 6):
        (number * loss(ours())).backward()
        ours.step(number, 1e-3, max_norm)
        optimiser.zero_grad()
        (number * loss(plain(torch.from_numpy(seen)))).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), max_norm or np.inf)
        optimiser.step()
    for name, weight in plain.named_parameters():
        assert (ours.weights[name] - weight).norm() < 1e-2 * (weight - start[name]).norm(), name


def test_a_target_network_lags_and_follows():
    seen, stride = CASES["stride 2"]
    table = FastNetwork(twins(seen, stride)[0], Scenes.of(seen), 0.01)
    target, before = table.frozen_copy(), table()["a"].detach()
    loss(table()).backward()
    table.step(1, 0.01)
    assert torch.equal(target()["a"], before)
    target.follow(table, 1.0)
    torch.testing.assert_close(target()["a"], table()["a"])


def test_units_that_sleep_and_wake_take_pytorchs_steps():
    seen, stride = CASES["features"]
    plain, twin = twins(seen, stride)
    ours, optimiser = (
        FastNetwork(twin, Scenes.of(seen), 0.01),
        torch.optim.AdamW([plain.fc1.weight], 1e-3),
    )
    # Half of the units are off for far longer than their momentum lasts, and for a while all are.
    shifts = {5: (np.s_[:64], -9), 20: (np.s_[64:], -9), 30: (np.s_[64:], 9), 500: (np.s_[:64], 9)}
    for number in range(1, 506):
        if number in shifts:
            units, shift = shifts[number]
            twin.fc1.bias.data[units] += shift
        loss(ours()).backward()
        ours.step(number, 1e-3)
        plain.fc1.weight.grad = torch.from_numpy(ours.parameters.gradients()["fc1.weight"])
        assert plain.fc1.weight.grad[:64].any() == (not 5 <= number < 500)
        optimiser.step()
    torch.testing.assert_close(twin.fc1.weight, plain.fc1.weight, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("case", "decay"), [("colour, not square", 0.0), ("stride 2", 1.0), ("features", 1.0)]
)
def test_skipping_dormant_units_changes_no_weight(case, decay, monkeypatch):
    seen, stride = CASES[case]
    skipping, plain = (FastNetwork(twin, Scenes.of(seen), decay) for twin in twins(seen, stride))
    plain._dormancy = None
    computed, weighted_sums = [], corrections._weighted_sums

    def counted(entries, table, weight, units, *rest):
        computed.append(len(units))
        return weighted_sums(entries, table, weight, units, *rest)

    monkeypatch.setattr(corrections, "_weighted_sums", counted)
    for table in plain, skipping:
        table.network.fc1.bias.data[:64] -= 4
        for number in range(1, 301):
            if number > 250:  # units wake one by one, as the features or their biases rise
                rising = table.weights.get("convolutions.conv2.bias", table.weights["fc1.bias"])
                rising.data += 0.3
            layers = table(np.arange(number % 3, 12, 2))
            if number in (250, 300):
                assert layers["fc1"][:, :64].any() == (number == 300)
            loss(layers).backward()
            table.step(number, 1e-4)
    assert min(computed[:300]) == 128 and min(computed[300:]) <= 64
    for name, weight in plain.weights.items():
        assert torch.equal(skipping.weights[name], weight), name
