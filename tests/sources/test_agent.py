"""Agents at play: their states, scores, histories and checkpoints."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import symprobe
from symprobe import Mirror, Network, Symmetry, SymprobeError, load_task
from symprobe.sources.agent import load_agent
from symprobe.sources.checkpoints import checkpoints_of
from symprobe.sources.torch import copies
from symprobe.tasks.environments.environment import Environment, cartpole
from symprobe.tasks.examination import Terms

FLIP = np.array([1, -1, -1])


@pytest.fixture(scope="module")
def pendulum():
    """Its states are left to the agent's own play."""
    env = gym.make("Pendulum-v1", max_episode_steps=100)
    pendulum = Environment(env, [Symmetry(observations=lambda s: s * FLIP, actions=np.negative)])
    pendulum.count = 100
    return pendulum


def balance(x):
    """A controller that solves CartPole."""
    lean = x @ [0.1, 0.5, 10, 2]
    return {"lean": lean[:, None], "actions": (lean > 0).astype(int)}


def test_the_same_weights_give_the_same_findings_in_every_form(tmp_path):
    agent, task = (
        PPO("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [16]}, seed=0),
        cartpole(40),
    )
    with torch.no_grad():
        for parameter in agent.policy.parameters():
            parameter.add_(torch.randn_like(parameter) * (0.5 if parameter.ndim > 1 else 0.1))
    agent.save(tmp_path / "agent.zip")
    policy, hidden = agent.policy, agent.policy.mlp_extractor

    class Twin(nn.Module):
        def __init__(self):
            super().__init__()
            self.pi, self.logits = hidden.policy_net[0], policy.action_net
            self.vf, self.v = hidden.value_net[0], policy.value_net

        def forward(self, x):
            return self.logits(self.pi(x).tanh()), self.v(self.vf(x).tanh())

    def function(x):
        def linear(layer, x):
            return x @ layer.weight.detach().numpy().T + layer.bias.detach().numpy()

        pi, vf = (np.tanh(linear(side[0], x)) for side in (hidden.policy_net, hidden.value_net))
        heads = {"logits": linear(policy.action_net, pi), "values": linear(policy.value_net, vf)}
        return {"pi.tanh": pi, "vf.tanh": vf, **heads}

    def findings(source, layers):
        rows = symprobe.probe(source, task=task, layers=layers, episodes=2).findings
        columns = ["relation", "similarity", "effect", "low", "high", "verdict", "form", "score"]
        return rows[rows.stage == "trained"][columns].reset_index(drop=True)

    from_file = findings(tmp_path / "agent.zip", ["actor.fc1", "critic.fc1"])
    assert len(from_file) == 4 and from_file.effect.notna().all()
    pd.testing.assert_frame_equal(
        from_file, findings(agent, ["actor.fc1", "critic.fc1"]), atol=1e-4
    )
    for source in Twin(), function:
        pd.testing.assert_frame_equal(
            from_file, findings(source, ["pi.tanh", "vf.tanh"]), atol=1e-4
        )


def test_continuous_actions_get_a_score_own_states_and_a_policy_finding(pendulum, examined):
    rng = np.random.default_rng(0)
    centres, blind = np.linspace(-2, 2, 30), rng.normal(size=(3, 30))

    def wiggle(x):
        torque = 2 * np.sin(3 * x[:, 2:] + 4 * x[:, 1:2])
        tuned = np.exp(-((torque - centres) ** 2) / 0.2)
        return {"tuned": tuned, "linear": x @ blind, "twice": 2 * torque, "actions": torque}

    env, scores, met = gym.make("Pendulum-v1", max_episode_steps=100), [], []
    for seed in range(10):
        seen, score = env.reset(seed=seed)[0], 0.0
        for _ in range(100):
            met.append(seen)
            seen, reward, *_ = env.step(wiggle(seen[None])["actions"][0])
            score += reward
        scores.append(score)
    found = examined(wiggle, pendulum, episodes=10)
    assert found.competence["score"] == pytest.approx(np.mean(scores))
    own = {row.tobytes() for row in np.split(found.observations, 2)[0]}
    assert len(own) == 100 and own <= {row.tobytes() for row in met}
    assert found.space.value is None and found.responses.deciding == ("twice", "actions")
    summary = symprobe.probe(wiggle, task=pendulum, relations=["policy"]).summary
    verdicts = summary[summary.stage == "trained"].set_index("layer").verdict
    assert verdicts["tuned"] == "encoded" != verdicts["linear"] and verdicts["twice"] == ""


def test_a_poor_score_is_never_passed_over(pole, model_of):
    def notes(function, recorded):
        model = model_of(function, pole).changed(recorded_score=recorded)
        return " ".join(pole.examine(model, Terms(episodes=3)).notes)

    def half_blind(x):
        return balance(x * [0, 0, 1, 0])

    assert "Poor score" not in notes(balance, 490) + notes(balance, None)
    assert "490 at the end of its training" in notes(half_blind, 490)
    assert "solved at 475" in notes(half_blind, None)
    assert "random actions" in notes(lambda x: balance(-x), None)


def test_own_labels_are_called_circular_and_a_reference_replaces_them(pole, tmp_path, examined):
    agent, reference = (PPO("MlpPolicy", "CartPole-v1", seed=seed) for seed in (0, 1))
    reference.save(tmp_path / "other.zip")
    own, other = examined(agent, pole), examined(agent, pole, reference=tmp_path / "other.zip")
    assert "circular" in " ".join(own.notes) and "circular" not in " ".join(other.notes)
    labels = reference.predict(pole.observations, deterministic=True)[0]
    assert np.array_equal(other.space.relations["policy"], labels)


def test_a_claimed_symmetry_is_checked_against_the_dynamics():
    with pytest.raises(SymprobeError, match="not a symmetry of CartPole-v1"):
        symprobe.probe(balance, task=Mirror("CartPole-v1", np.negative, [0, 1], 40))


def test_an_image_is_reached_through_the_image_of_its_history(pendulum, examined):
    def integrate(x, memory):
        total = x if memory is None else 0.9 * memory + x
        return {"trace": total, "actions": -total[:, 2:] / 10}, total

    found = examined(integrate, pendulum, episodes=2)
    own, mirrored = np.split(found.responses.layers["trace"], 2)
    assert np.allclose(own * FLIP, mirrored)
    for row in 0, 50, -1:
        step = found.context.read[row]
        history = found.observations[step - found.context.ages[step] : step + 1]
        expected = 0.9 ** np.arange(len(history))[::-1] @ history
        assert np.allclose(found.responses.layers["trace"][row], expected, atol=1e-3)


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.logits = nn.GRUCell(16, 12), nn.Linear(12, 4)

    def forward(self, x, hidden=None):
        hidden = self.cell(x.flatten(1), hidden)
        return self.logits(hidden), hidden


def test_visits_to_a_state_are_repeated_measurements(examined, model_of):
    torch.manual_seed(0)
    module, room = Remembering(), load_task("room-small")
    found = examined(module, room)
    (states, episodes), step = found.visits, found.context.read[-1]
    assert len(set(states)) == len(room.space.states) and np.median(np.bincount(states)) > 2
    assert len(set(zip(states, episodes, strict=True))) == len(states)
    assert np.array_equal(
        found.observations[found.context.read], symprobe.observe(room)[room.live][states]
    )
    fresh = model_of(module, room).untrained(2)
    copied = fresh.respond(found.observations, found.context).layers["cell"]
    for network, layer in (module, found.responses.layers["cell"]), (fresh.runtime.module, copied):
        hidden = None
        for seen in found.observations[step - found.context.ages[step] : step + 1]:
            hidden = network(torch.tensor(seen[None]), hidden)[1]
        assert found.context.ages[step] > 0 and np.allclose(layer[-1], hidden.detach(), atol=1e-5)
    ceiling = symprobe.probe(module, task=room).summary.query("layer == 'cell'").ceiling
    assert ceiling.between(0.1, 0.999).all()


def test_in_a_finite_task_each_episode_is_replayed_through_the_symmetry():
    """A memory of invariant features is invariant, however lopsided the agent's own play is."""
    room = load_task("room")
    x, y = (room.place - room.place.mean(axis=0)).T
    task, features = (
        load_task(room, observations=np.c_[x, y]),
        np.random.default_rng(0).normal(size=(2, 20)),
    )

    def lopsided(seen, memory):
        trace = np.sin(np.abs(seen) @ features) + (0 if memory is None else memory / 2)
        return {"trace": trace, "actions": np.ones(len(seen), int)}, trace

    ids = dict(zip(zip(x, y, strict=True), room.mdp.states, strict=True))
    flip = Symmetry(
        {s: ids[-a, b] for (a, b), s in ids.items()}, {"left": "right", "right": "left"}
    )
    found = symprobe.to_rdms(lopsided, task=task, generators=[flip], layers=["trace"])
    orbit, distances = np.array(found.pattern_descriptors["mirror"]), found.get_matrices()[-1]
    one, other = np.nonzero(np.triu(orbit[:, None] == orbit, 1) & (orbit >= 0))
    rest = [np.delete(distances[[a, b]], [a, b], axis=1) for a, b in zip(one, other, strict=True)]
    assert len(rest) > 10 and all(np.allclose(*pair, atol=1e-6) for pair in rest)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A folder as CheckpointCallback leaves it, and each checkpoint's own statistics."""
    folder, env = tmp_path_factory.mktemp("run"), VecNormalize(make_vec_env("CartPole-v1"))
    agent = PPO("MlpPolicy", env, n_steps=64, policy_kwargs={"net_arch": [8]}, n_epochs=2, seed=0)
    agent.learn(192, CheckpointCallback(48, folder, save_vecnormalize=True))
    return folder


def test_a_folder_of_checkpoints_is_one_source_over_its_steps(run, pole, tmp_path):
    options = {"task": pole, "episodes": 1, "layers": ["actor.fc1"]}
    outcome = symprobe.probe(run, **options)
    rows = outcome.summary.query("relation == 'mirror'")
    assert list(rows.step) == [0, 48, 96, 144, 192] and rows.source.nunique() == 1
    alone = symprobe.probe(run / "rl_model_96_steps.zip", **options).summary
    alone = alone.query("relation == 'mirror' and stage == 'trained'")
    assert alone[["similarity", "score"]].to_numpy().tolist() == [
        [pytest.approx(rows.similarity.iloc[2]), rows.score.iloc[2]]
    ]
    files = run / "rl_model_144_steps.zip", run / "rl_model_96_steps.zip"
    as_files = symprobe.probe(*files, **options).summary
    assert set(as_files.source) == {"rl_model"} and set(as_files.step) == {0, 96, 144}
    outcome.save(tmp_path / "out")
    assert (tmp_path / "out" / "figures" / "course.svg").is_file()


def test_modules_by_their_steps_with_the_true_start():
    torch.manual_seed(0)
    room = load_task("room-small")
    first, middle, last = (nn.Sequential(nn.Flatten(), nn.Linear(16, 8)) for _ in range(3))
    summary = symprobe.probe({500: last, 0: first, 20: middle}, task=room).summary
    rows = summary.query("relation == 'mdp' and layer == '1'")
    assert list(zip(rows.step, rows.stage, strict=True)) == [
        (0, "untrained"),
        (20, "training"),
        (500, "trained"),
    ]
    start = first(torch.tensor(symprobe.observe(room)[room.live])).detach().numpy()
    own = symprobe.probe(start, task=room).summary.query("relation == 'mdp'")
    assert rows.similarity.iloc[0] == pytest.approx(own.similarity.item(), abs=1e-5)


def test_unrelated_agents_and_pickles_are_no_time_course(tmp_path):
    with pytest.raises(SymprobeError, match="one and the same object"):
        checkpoints_of(dict.fromkeys([0, 100], nn.Linear(2, 2)))
    (tmp_path / "a.pt").write_bytes(b"")
    with pytest.raises(SymprobeError, match=r"never opened.*by their steps"):
        symprobe.probe(tmp_path, task="room-small")
    for seed in 0, 1:
        PPO("MlpPolicy", "CartPole-v1", seed=seed).save(tmp_path / f"{seed}.zip")
    with pytest.raises(SymprobeError, match="not checkpoints of one run"):
        checkpoints_of(tmp_path)


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_old_files_work_without_unpickling(name, shared_data, pole, examined, monkeypatch):
    monkeypatch.setattr("cloudpickle.loads", None)
    monkeypatch.setattr("pickle.loads", None)
    found = examined(shared_data / "sb3" / f"{name}-CartPole-v1.zip", pole)
    assert found.competence["score"] == 500


@pytest.mark.parametrize(
    ("name", "task", "least"),
    [
        ("a2c-Acrobot-v1", "Acrobot-v1", -100),
        ("sac-Pendulum-v1", "Pendulum-v1", -200),
        ("ppo-Swimmer-v3", "Swimmer-v5", 250),
        ("trpo-Ant-v3", "Ant-v5", 4000),
    ],
)
def test_zoo_agents_score_as_published(name, task, least, shared_data, model_of):
    """They need statistics, gSDE, a time feature and an earlier layout of the observations."""
    (path,) = checkpoints_of(shared_data / "zoo" / name).agents.values()
    environment = Environment(task, symmetries=())
    model = model_of(path, environment)
    assert environment.examiner.competence(model, Terms(episodes=1))["score"] > least


def test_a_network_carries_its_own_statistics(run, pole, model_of):
    path, seen = run / "rl_model_48_steps.zip", pole.observations
    own = VecNormalize.load(
        run / "rl_model_vecnormalize_192_steps.pkl", make_vec_env("CartPole-v1")
    )
    for agent in path, balance:
        network = Network(agent, normalisation=run / "rl_model_vecnormalize_192_steps.pkl")
        assert np.array_equal(
            model_of(network, pole, "none").respond(seen).inputs, own.normalize_obs(seen)
        )


def test_a_device_is_used_or_refused_and_never_ignored(run, pole, monkeypatch):
    """`meta` stands in for a GPU."""
    module, live = nn.Linear(4, 2), PPO("MlpPolicy", "CartPole-v1")
    for source, message in [
        (module, "must be cpu"),
        (balance, "there is none"),
        (pole.observations, "there is none"),
    ]:
        with pytest.raises(SymprobeError, match=message):
            symprobe.probe(source, task=pole, device="meta")
    monkeypatch.setattr(copies, "check_device", lambda _: None)
    for agent in run / "rl_model_48_steps.zip", live:
        assert load_agent(agent, "agent", pole, None, "meta").policy.device.type == "meta"
    assert copies.on_device(module, "meta").weight.is_meta
    assert not module.weight.is_meta and live.policy.device.type == "cpu"
