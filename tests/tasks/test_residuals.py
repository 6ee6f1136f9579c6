"""A model on samples: its outputs, its layers and the map itself."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import symprobe
from symprobe import Network, Symmetry, SymprobeError
from symprobe.report.render import page_of
from symprobe.runs.outcome import Outcome
from symprobe.tasks.residuals import Outputs, residual_tables, unseen_table

WEIGHTS = np.random.default_rng(1).normal(size=(6, 3))


def flipped(x):
    return np.concatenate([x[..., [1, 0]], -x[..., 2:3], x[..., 3:]], axis=-1)


def symmetric(x):
    return np.tanh(x @ WEIGHTS) + flipped(np.tanh(flipped(x) @ WEIGHTS))


def test_a_bias_on_one_action_is_found_and_named(samples, mirror, tmp_path):
    biased = Network(lambda x: symmetric(x) + np.array([0.1, 0, 0]), output_names=["l", "r", "yaw"])
    outcome = symprobe.probe(biased, inputs=samples, generators=mirror, max_residual=0.01)
    found = outcome.residuals
    assert list(found) == ["source", "generator", "output", "name", "offset", "low", "high", "rms"]
    assert found.offset.tolist() == pytest.approx([0.1, -0.1, 0], abs=1e-6)
    assert found.rms.tolist() == pytest.approx([0.1, 0.1, 0], abs=1e-6)
    opening = str(outcome).splitlines()[0]
    assert "does not obey" in opening and "0.10 [0.10, 0.10], in l." in opening
    assert "steady bias" in opening and "yaw" not in opening and "Failed" in str(outcome)
    outcome.save(tmp_path)
    assert str(Outcome.read(tmp_path)) == str(outcome)


def test_a_symmetric_policy_passes_and_a_constant_one_does_not(samples, mirror):
    def constant(x):
        return np.tile([1.0, 1.0, 0.0], (len(x), 1))

    outcome = symprobe.probe(symmetric, constant, inputs=samples, generators=mirror, max_residual=1)
    assert outcome.equivariance.passed.tolist() == [1, 0]
    first, second = str(outcome).splitlines()[:2]
    assert "symmetric obeys the symmetry" in first and "same output for every sample" in second


def test_the_outputs_are_mapped_back_by_the_inverse(on_samples, samples):
    turn = Symmetry(observations=lambda x: np.roll(x, 2), actions=lambda a: np.roll(a, 1))
    obeying = on_samples(lambda x: x[:, ::2] * x[:, 1::2], samples, turn).tables["residuals"]
    reversed_ = on_samples(lambda x: x[:, ::-2], samples, turn).tables["residuals"]
    assert obeying.rms.max() == 0 and reversed_.rms.min() > 1
    with pytest.raises(SymprobeError, match="not the outputs"):
        on_samples(symmetric, samples, Symmetry(observations=np.negative, actions=[1, 2, 0]))


def test_a_classifier_gets_the_share_of_predictions_that_change(on_samples, samples):
    def scores(x):
        return {"logits": np.column_stack([x[:, 0], -x[:, 0] + 1])}

    swap = Symmetry(observations=np.negative, actions=[1, 0])
    expected = (np.abs(samples[:, 0]) < 0.5).mean()
    for model in scores, lambda x: scores(x)["logits"].argmax(axis=1):
        (changed,) = on_samples(model, samples, swap).tables["equivariance"].changed
        assert changed == pytest.approx(expected)
    (changed,) = on_samples(scores, samples, np.negative).tables["equivariance"].changed
    assert changed == pytest.approx(1 - expected)


def test_the_interval_covers_no_bias_where_neighbouring_samples_are_alike():
    rng = np.random.default_rng(0)
    drift = np.repeat(rng.normal(size=(2, 40, 400)), 25, axis=1)
    outputs = Outputs(drift, None, (), False)
    for ages in None, np.tile(np.arange(100), 10):
        found, summary = residual_tables(outputs, [Symmetry()], [2], ages).values()
        assert summary.biased.isna().all()
        assert 0.92 < ((found.low < 0) & (found.high > 0)).mean() < 0.98


def symmetric_convolution(inputs, outputs, **options):
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, **options)
    both = layer.weight.data + layer.weight.data.flip(-1)
    layer.weight.data = both
    return layer


def test_equivariance_is_lost_at_the_stride(photos):
    torch.manual_seed(0)
    network = nn.Sequential()
    for name, stride in ("first", 1), ("second", 1), ("strided", 2), ("last", 1):
        network.add_module(name, symmetric_convolution(3, 3, stride=stride))
        network.add_module(f"{name}_tanh", nn.Tanh())
    answer = str(symprobe.probe(network, inputs=photos))
    assert "does not obey flip-horizontal" in answer
    assert "equivariant up to second_tanh, and that is lost in strided" in answer


def test_raw_pixels_and_an_untrained_copy_are_not_encoded(photos):
    """A picture and its flip have the same colours, so pooling alone makes them alike."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    summary = symprobe.probe(lambda x: x, network, inputs=photos).summary
    assert {"input", "output"} <= set(summary.layer)
    assert summary.similarity[summary.layer == "2"].min() > 0.7
    assert "encoded" not in set(summary.verdict)


def test_maps_turn_with_their_pictures_and_wide_layers_stay_equivariant(on_samples):
    torch.manual_seed(0)
    network = nn.Sequential(symmetric_convolution(1, 40), nn.ReLU(), nn.Conv2d(40, 2, 1))
    pictures = np.random.default_rng(0).random((12, 1, 23, 23))
    found = on_samples(network, pictures, "flip-horizontal, quarter-turn")
    flip, turn = found.tables["equivariance"].share
    rigidity = found.tables["rigidity"].groupby("generator").rigidity
    assert flip < 1e-5 < 0.1 < turn and len(found.space.states) == 12 * 8
    assert rigidity.min()["flip-horizontal"] > 0.9999 > rigidity.max()["quarter-turn"]
    assert found.representations[-1].layers["0"].shape[2] < 23


def test_a_map_may_have_its_channels_at_the_other_end(on_samples):
    pictures = np.random.default_rng(0).random((12, 3, 8, 8))
    for inputs, model in [
        (pictures, lambda x: np.moveaxis(x, 1, -1)),
        (np.moveaxis(pictures, 1, -1), lambda x: np.moveaxis(x, -1, 1)),
    ]:
        assert (
            on_samples(model, inputs, "flip-vertical,quarter-turn").tables["residuals"].rms.max()
            == 0
        )


def test_a_memory_gets_the_image_of_its_whole_episode(on_samples, samples, mirror):
    def late_bias(x, memory):
        steps = np.zeros((len(x), 1)) if memory is None else memory + 1
        return symmetric(x) + (steps >= 8) * np.array([0, 0, 0.5]), steps

    episodes = samples.reshape(6, 10, 6)
    taking_turns = pd.DataFrame(episodes.swapaxes(0, 1).reshape(60, 6))
    taking_turns["episode"] = np.tile(np.arange(6), 10)
    as_function = Symmetry(observations=flipped, actions=flipped)
    for inputs, generators, late in [
        (episodes, mirror, 2 / 10),
        (episodes, as_function, 2 / 10),
        (taking_turns, mirror, 2 / 10),
        ([samples[:20], samples[20:]], mirror, 44 / 60),
        (samples, mirror, 52 / 60),
    ]:
        found = on_samples(late_bias, inputs, generators).tables["residuals"]
        assert found.offset.tolist() == pytest.approx([0, 0, late], abs=1e-6)


@pytest.mark.parametrize("count", [200, 2000])
def test_a_wrong_map_is_flagged_from_the_samples_alone(count):
    rng = np.random.default_rng(0)
    phase = rng.uniform(0, 2 * np.pi, count)
    gait = [np.sin(phase), -np.sin(phase), rng.uniform(0.5, 1, count), np.full(count, -1.0)]
    samples = np.column_stack([*gait, rng.standard_t(2, (count, 40)), rng.random(count) < 0.1])

    def flagged(function):
        tables = unseen_table(samples, [Symmetry(observations=function)], ())
        return tables["unseen"].coordinate.tolist() if tables else []

    def negating(*coordinates):
        return lambda x: np.where(np.isin(np.arange(len(x)), coordinates), -x, x)

    assert flagged(negating(0, 1, *range(4, 44))) == []
    assert flagged(negating(0)) == [0, 1]
    assert flagged(negating(0, 1, 2, 3)) == [2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"generators": None}, "--generators"),
        ({"generators": lambda x: x}, "leave every sample"),
        ({"generators": "flip-horizontal"}, "is for pictures"),
        ({"task": "CartPole-v1"}, "takes the place"),
        ({"inputs": np.ones((5, 6))}, "10 samples"),
        ({"inputs": np.ones((50, 6))}, "At least 10"),
        ({"inputs": np.full((50, 6), np.nan)}, "NaN"),
        ({"inputs": np.eye(20)}, "cannot take inputs"),
        ({"inputs": ["a text"] * 20}, "prompt column"),
    ],
)
def test_what_cannot_be_probed_is_refused(samples, options, message):
    with pytest.raises(SymprobeError, match=message):
        symprobe.probe(symmetric, **{"inputs": samples, "generators": np.negative} | options)


@pytest.mark.parametrize(
    ("small", "passes"), [(np.abs, False), (np.tanh, True), (np.zeros_like, True)]
)
def test_a_large_output_does_not_hide_the_fault_of_a_small_one(small, passes):
    outcome = symprobe.probe(
        lambda x: {"actions": np.column_stack([100 * x[:, 0], small(x[:, 1])])},
        inputs=np.random.default_rng(0).normal(size=(30, 2)),
        generators=symprobe.Symmetry(observations=np.negative, actions=np.negative),
        max_residual=0.05,
    )
    assert outcome.equivariance.passed.tolist() == [passes]


def test_an_agents_residuals_are_those_of_its_own_play_unless_states_are_given():
    def lopsided(states):
        """It balances the pole. Only far to the right, where it never goes, does it differ."""
        lean = states[:, 2] + 0.3 * states[:, 3] + 0.05 * states[:, 0] + 0.1 * states[:, 1]
        return np.column_stack([-lean, np.where(states[:, 0] > 1.2, 9, lean)])

    played = symprobe.probe(lopsided, task="CartPole-v1", episodes=2)
    assert played.equivariance.changed.item() == 0 and played.equivariance.in_play.item()
    assert "over the agent's greedy play" in page_of(played).methods
    states = np.random.default_rng(0).uniform(-1, 1, (100, 4)) * [2.4, 1, 0.1, 1]
    task = symprobe.Mirror("CartPole-v1", np.negative, [1, 0], states)
    given = symprobe.probe(lopsided, task=task, episodes=2)
    assert given.equivariance.changed.item() > 0.05 and "on these 100 samples" in str(given)
    assert "greedy play" not in page_of(given).methods


@pytest.mark.parametrize(("level", "words"), [(0, "only trivially obeys"), (1, "does not obey")])
def test_a_constant_output_obeys_only_if_the_map_leaves_it(samples, mirror, level, words):
    def constant(x):
        return np.tile([0.0, 0.0, level], (len(x), 1))

    assert words in str(symprobe.probe(constant, inputs=samples, generators=mirror))


def test_a_repair_under_a_map_that_the_policy_misses_widely_comes_with_a_caution(samples, mirror):
    def printed(sign):
        def policy(x):
            return symmetric(x) * [1, sign, 1]

        return str(symprobe.symmetrise(policy, inputs=samples, generators=mirror))

    assert "Check the map" in printed(-1) and "Check the map" not in printed(1)
