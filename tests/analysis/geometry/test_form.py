"""Forms, loud states and units, `learned`, conditions and reliability, through `probe`."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import symprobe
from symprobe import Representation
from symprobe.analysis.learned import SymmetryScores, against_copies
from symprobe.report.render import page_of

RNG = np.random.default_rng
ROOM = symprobe.load_task("room")
X, Y = (ROOM.space.place - 7).T
LOUD_VALUE = ROOM.space.value / ROOM.space.value.std()


def mdp(layer, task=ROOM):
    outcome = symprobe.probe(layer, task=task, relations=["mdp"])
    return outcome.summary.iloc[0], repr(outcome)


def through_relus(*features, seed=0):
    rng = RNG(seed)
    return (
        np.column_stack(features) @ rng.normal(size=(len(features), 64)) + rng.normal(size=64)
    ).clip(0)


QUOTIENT = through_relus(np.maximum(abs(X), abs(Y)) / 7, np.minimum(abs(X), abs(Y)) / 7)


def test_a_smooth_code_of_the_quotient_is_invariant_and_encoded():
    row, _ = mdp(QUOTIENT)
    assert (row.form, row.verdict, row.separation) == ("invariant", "encoded", 1)
    assert row.low > 0.05 and row.high < 0.6  # much of it is linear in value and wall distance


def test_a_code_for_wall_distance_is_coarser_and_says_what_it_follows():
    row, text = mdp(through_relus(np.maximum(abs(X), abs(Y)) / 7 - 0.5))
    assert (row.form, row.follows, row.verdict) == ("coarser", "wall distance", "confounded")
    assert "wall distance" in text


def test_a_task_that_cannot_tell_value_from_symmetry_says_so():
    slippery = symprobe.load_task("room-slippery")
    row, text = mdp(through_relus(slippery.space.value * 50 - 45), slippery)
    assert row.cannot_tell == "value" and "cannot tell equivalence from value" in text


@pytest.mark.parametrize("states", [30, 100])
def test_one_invariant_coordinate_of_a_sampled_task_is_coarser(states):
    pendulum = symprobe.Mirror("Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, states)
    cosine, sine, speed = pendulum.observations.T
    layers = {
        "height": through_relus(cosine),
        "quotient": through_relus(cosine, abs(speed) / 4, sine * speed / 4),
    }
    assert symprobe.probe(layers, task=pendulum).summary.form.tolist() == ["coarser", "invariant"]


def test_a_smooth_code_is_not_encoded_just_because_classes_are_clusters():
    rng, cluster = RNG(0), np.arange(60) // 5
    place = 30 * np.column_stack([cluster % 4, cluster // 4]) + rng.normal(size=(60, 2))
    states = pd.DataFrame({"state": range(60), "x": place[:, 0], "y": place[:, 1], "room": cluster})
    layers = {str(n): np.sin(place @ rng.normal(size=(2, 4)) / 20) for n in range(10)}
    found = symprobe.probe(layers, states=states).summary
    assert found.coincidence.min() > 0.9
    assert "encoded" not in set(found.verdict)


def test_a_loud_unit_or_state_neither_makes_a_finding_nor_hides_one():
    noise = RNG(0).normal(size=(224, 100))
    classes = RNG(1).normal(size=(224, 100))[ROOM.space.relation("mdp").labels]
    louder = np.where(np.arange(224) == 30, 100, 1)[:, None]
    for layer, word, effect in (noise, "absent", 0), (noise + classes, "encoded", 0.5):
        for loud in np.column_stack([layer, 300 * classes[:, 0]]), layer * louder:
            row, text = mdp(loud)
            assert (row.verdict, row.effect) == (word, pytest.approx(effect, abs=0.03))
            assert "leaves out a few loud units or states" in text


def test_a_label_that_is_the_users_own_control_is_not_encoded():
    x = np.arange(20)
    folded = np.minimum(x, 19 - x)
    states = pd.DataFrame({"state": x, "x": x, "mirror": folded, "travelled": 20.0 * folded})
    tuned = RNG(0).normal(size=(10, 50))[folded]
    row = symprobe.probe(tuned, states=states, control=["travelled"]).summary.iloc[0]
    assert (row.verdict, row.cannot_tell) == ("unidentifiable", "travelled")
    plain = symprobe.probe(tuned, states=states.drop(columns="travelled")).summary.iloc[0]
    assert plain.verdict == "encoded"


def test_a_value_code_with_one_loud_unit_is_still_confounded_by_value():
    value = (ROOM.space.value - ROOM.space.value.mean()) / ROOM.space.value.std()
    row, _ = mdp(np.column_stack([through_relus(value), 100 * value]))
    assert row.loud_share > 0.9
    assert (row.verdict, row.confound, row.form) == ("confounded", "value", "coarser")


def test_a_few_signals_are_as_uncertain_when_they_are_copied_into_many_units():
    signals = np.sin(np.column_stack([X, Y]) @ RNG(0).normal(size=(2, 3)) / 3 + 1)
    few, many = (
        mdp(layer)[0]
        for layer in (signals, signals @ np.linalg.qr(RNG(1).normal(size=(300, 3)))[0].T)
    )
    assert many.effect == pytest.approx(few.effect)
    assert many.high - many.low > 0.5 * (few.high - few.low)


def test_training_is_told_from_what_an_untrained_network_has():
    pendulum = symprobe.Mirror("Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, 60)
    seen = torch.tensor(pendulum.observations)
    torch.manual_seed(0)
    body = nn.Sequential(nn.Linear(3, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())

    def last_layer():
        found = symprobe.probe(body, task=pendulum, layers=["3"], relations=["mirror"]).summary
        return found.set_index("stage").learned

    assert last_layer().to_dict() == {"untrained": "", "trained": "no"}
    model, energy = nn.Sequential(body, nn.Linear(32, 1)), seen[:, :1] + seen[:, 2:] ** 2 / 20
    optimiser = torch.optim.AdamW(model.parameters(), 0.02, weight_decay=0.5)
    for _ in range(300):
        optimiser.zero_grad()
        lopsided = nn.functional.mse_loss(body(seen), body(seen * torch.tensor([1, -1, -1])))
        (nn.functional.mse_loss(model(seen), energy) + lopsided).backward()
        optimiser.step()
    assert last_layer()["trained"] == "yes"
    assert set(symprobe.probe(QUOTIENT, task=ROOM).summary.learned) == {""}


FINGERS = pd.DataFrame(
    {"state": range(10), "finger": np.arange(10) % 5, "hand": np.arange(10) // 5}
)


def subjects(shared, signal=1.0, count=10):
    rng, found = RNG(0), []
    for subject in range(count):
        patterns = rng.normal(size=(10, 80)) + shared * rng.normal(size=(5, 80))[FINGERS.finger]
        rows = signal * np.tile(patterns, (6, 1)) + 2 * rng.normal(size=(60, 80))
        trials = np.repeat(range(6), 10).astype(str)
        found.append(
            Representation(np.tile(range(10), 6), {"v": rows}, replicate=subject, trials=trials)
        )
    return found


def test_what_all_replicates_share_counts_only_if_it_follows_the_labels():
    outcome = symprobe.probe(*subjects(0.6), states=FINGERS, conditions=True, relations=["finger"])
    row = outcome.summary.iloc[0]
    assert row.verdict == "encoded" and row.low < 0.36 / 1.36 * 0.9 < row.high
    assert row.encoded_in == (outcome.findings.verdict == "encoded").sum()
    assert any(f"{row.encoded_in} of 10 replicates" in line for line in page_of(outcome).details)
    unrelated = symprobe.probe(*subjects(0), states=FINGERS, conditions=True).summary
    assert unrelated.verdict[0] == "absent"

    passed, rng = 0, RNG(1)
    for _ in range(20):  # every subject has the same geometry, which knows nothing of the labels
        geometry = rng.normal(size=(10, 4))
        layers = [geometry @ rng.normal(size=(4, 50)) + rng.normal(size=(10, 50)) for _ in range(4)]
        options = {"states": FINGERS, "conditions": True, "relations": ["finger"]}
        passed += (
            symprobe.probe(*layers, replicates=True, **options).summary.verdict[0] == "encoded"
        )
    assert passed <= 2


def test_too_few_conditions_for_permutations_are_named():
    states = pd.DataFrame({"state": range(6), "kind": list("aaabbb")})
    layer = RNG(0).normal(size=(6, 50)) + RNG(1).normal(size=(2, 50)).repeat(3, axis=0)
    assert "these conditions alone" in repr(symprobe.probe(layer, states=states, conditions=True))


def test_noise_between_trials_does_not_make_a_code_coarser():
    rng, labels = RNG(0), pd.DataFrame({"state": range(24), "kind": np.arange(24) % 8})
    for _ in range(5):
        rows = np.tile(rng.normal(size=(8, 50))[labels.kind], (4, 1)) + 3 * rng.normal(
            size=(96, 50)
        )
        layers = {"state": np.tile(range(24), 4), "trial": np.repeat(range(4), 24), "v": rows}
        assert symprobe.probe(layers, states=labels, conditions=True).summary.form[0] != "coarser"


def test_measurements_that_do_not_repeat_are_unreliable():
    outcome = symprobe.probe(*subjects(1, signal=0), states=FINGERS, conditions=True)
    assert set(outcome.summary.verdict) == {"unreliable"}
    assert "agree no better than chance" in repr(outcome)


def test_the_published_mirroring_of_fingers(shared_data):
    folder, rng = shared_data / "fingers", RNG(0)
    files, states = sorted(folder.glob("hemisphere-*")), pd.read_csv(folder / "states.csv")
    options = {"states": states, "replicates": True, "conditions": True}
    assert (
        symprobe.probe(*files, **options).summary.set_index("relation").verdict["finger"]
        == "encoded"
    )
    one_hand = states.state[states.hand == states.hand[0]].to_numpy()
    shuffled = [
        table.assign(
            state=table.state.replace(dict(zip(one_hand, rng.permutation(one_hand), strict=True)))
        )
        for table in map(pd.read_csv, files)
    ]
    assert (
        symprobe.probe(*shuffled, **options).summary.set_index("relation").verdict["finger"]
        != "encoded"
    )


def test_the_layer_that_defines_an_agents_labels_gets_no_verdict():
    from stable_baselines3 import PPO

    pole = symprobe.Mirror("CartPole-v1", np.negative, [1, 0], 40)
    found = symprobe.probe(PPO("MlpPolicy", "CartPole-v1", seed=0), task=pole).summary
    without = found[(found.verdict == "") & (found.stage == "trained")]
    assert without[["layer", "relation"]].values.tolist() == [["actor", "policy"]]
    assert without.p.isna().all()


def test_one_untrained_network_cannot_deny_that_a_likeness_was_learned():
    states, noise = ROOM.space.states, RNG(0).normal(size=(224, 64))
    before = Representation(states, {"fc": noise}, step=0)
    value = Representation(states, {"fc": through_relus(LOUD_VALUE - LOUD_VALUE.mean())}, step=9)
    more_noise = Representation(states, {"fc": RNG(1).normal(size=(224, 64))}, step=9)
    for after, learned in (value, ""), (more_noise, "no"):
        summary = symprobe.probe(before, after, task=ROOM, relations=["mdp"]).summary
        assert summary[summary.stage == "trained"].learned.item() == learned


def is_learned(likeness, in_copies):
    def scored(own):
        return SimpleNamespace(likeness=lambda relation: own, rigidity=lambda relation: np.nan)

    trained = {("fc", "mirror"): SymmetryScores(likeness, np.nan)}
    return against_copies(trained, ({"fc": own} for own in in_copies), scored)["fc", "mirror"]


def test_a_gap_between_the_two_kinds_of_copy_hides_no_learning():
    null = 0.18, -0.18, 0.08, -0.15, 0.04, -0.18, 0.02, -0.19, 0.15, -0.16
    assert is_learned(0.57, null) and not is_learned(0.25, null)


def test_to_become_less_unlike_is_not_to_learn_a_symmetry():
    assert not is_learned(-0.63, [-0.97 + n / 1000 for n in range(10)])


def test_single_cells_get_a_share_and_the_count_that_plain_fields_would_give():
    y, x = np.indices((10, 10)).reshape(2, -1)
    states = pd.DataFrame(
        {"state": range(100), "x": x, "y": y, "mirror": np.minimum(x, 9 - x) * 10 + y}
    )
    centres = RNG(0).uniform(0, 9, (2, 150))
    fields = np.exp(-((x[:, None] - centres[0]) ** 2 + (y[:, None] - centres[1]) ** 2) / 12)
    outcome = symprobe.probe(fields, states=states, cells=True)
    count = outcome.cells.symmetric.sum()
    assert count > 10 and outcome.cells.expected.sum() == pytest.approx(count, rel=0.6)
    assert "plain place cells would give about" in repr(outcome)

    uneven = states.assign(mirror=np.where(x < 2, -5, np.arange(100) // 2).astype(str))
    cells = symprobe.probe((x[:, None] < 2) * [1.0, 2], states=uneven, cells=True).cells
    assert cells.score.tolist() == pytest.approx([1, 1], abs=0.01)
