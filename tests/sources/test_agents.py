"""Torch modules, Stable-Baselines3 checkpoints and continuous tasks."""

import json
import pickle
import zipfile

import numpy as np
import pytest
import torch
from sb3_contrib import QRDQN
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

import symprobe
from symprobe import Mirror, SymprobeError, TaskEnv, View, load_task
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.policy import PolicyModel, build_policy
from symprobe.sources.torch.module import TorchModel
from symprobe.tasks.environments.environment import cartpole

POLE = cartpole(40)
ROOM = load_task("room-small")
FRAMES = np.random.default_rng(0).integers(256, size=(16, 1, 40, 44), dtype=np.uint8)
PICTURED = load_task("room-small", observations=FRAMES)


class Pictures(TaskEnv):
    def __init__(self):
        super().__init__(PICTURED)
        self._seen = FRAMES
        self.observation_space = type(self.observation_space)(0, 255, FRAMES.shape[1:], np.uint8)


def saved(agent, tmp_path):
    agent.save(tmp_path / "agent.zip")
    return tmp_path / "agent.zip"


def test_a_module_is_read_after_each_step_and_left_as_it_was():
    shared = nn.ReLU(inplace=True)
    module = nn.Sequential(nn.Linear(4, 6), shared, nn.Dropout(), nn.Linear(6, 2), shared)
    layers = TorchModel(module, 2).respond(POLE.observations).layers
    assert list(layers) == ["0", "1", "3", "1#2"]
    assert np.allclose(layers["0"], module[0](torch.tensor(POLE.observations)).detach(), atol=1e-6)
    assert layers["0"].min() < 0 == layers["1"].min()
    assert module.training and not module[0]._forward_hooks


def test_a_module_in_a_finite_task_is_compared_with_its_input_and_an_untrained_copy():
    outcome = symprobe.probe(nn.Sequential(nn.Flatten(), nn.Linear(16, 4)), task=ROOM)
    assert set(outcome.contrasts.between) == {"trained and untrained", "layer and input"}
    assert "acts optimally in" in repr(outcome)
    with pytest.raises(SymprobeError, match=r"shape \(15, 1, 4, 4\)"):
        symprobe.probe(nn.Linear(5, 4), task=ROOM)


@pytest.mark.parametrize("name", ["dqn", "ppo"])
def test_old_zoo_files_work_without_unpickling(name, shared_data, monkeypatch):
    monkeypatch.setattr("cloudpickle.loads", None)
    monkeypatch.setattr("pickle.loads", None)
    summary = symprobe.probe(shared_data / "sb3" / f"{name}-CartPole-v1.zip", task=POLE).summary
    assert summary.score.max() == 500
    assert not summary.layer.str.contains("target").any()
    before = summary[(summary.stage == "untrained") & (summary.relation == "mirror")].set_index(
        "layer"
    )
    if name == "ppo":
        assert before.similarity[["actor.fc2", "critic.fc2"]].tolist() == pytest.approx([-1, -1])
    else:
        assert -0.7 < before.similarity["fc2"] < -0.2


@pytest.mark.parametrize(
    ("kind", "options", "layers"),
    [
        (DQN, {"net_arch": [8]}, ["fc1", "q"]),
        (QRDQN, {"net_arch": [8], "n_quantiles": 5}, ["fc1", "q"]),
        (
            A2C,
            {"net_arch": {"pi": [8], "vf": [6, 4]}, "activation_fn": nn.ELU},
            ["actor.fc1", "actor", "critic.fc1", "critic.fc2", "critic"],
        ),
    ],
)
def test_an_mlp_checkpoint_gives_the_live_agents_layers(kind, options, layers, tmp_path):
    agent = kind("MlpPolicy", "CartPole-v1", policy_kwargs=options, seed=0).learn(30)
    rebuilt = PolicyModel(Checkpoint(saved(agent, tmp_path)).policy).respond(POLE.observations)
    live = PolicyModel(agent.policy).respond(POLE.observations)
    assert list(rebuilt.layers) == layers
    assert all(np.array_equal(rebuilt.layers[name], live.layers[name]) for name in layers)
    assert np.array_equal(rebuilt.actions, agent.predict(POLE.observations, deterministic=True)[0])
    assert len(symprobe.probe(tmp_path / "agent.zip", task=POLE).findings)


@pytest.mark.parametrize(
    ("kind", "options", "layers"),
    [(DQN, {"buffer_size": 10}, ["q"]), (PPO, {"n_steps": 64}, ["actor", "critic"])],
)
def test_a_cnn_checkpoint_runs_its_extractor_once_on_scaled_pixels(kind, options, layers, tmp_path):
    agent = kind("CnnPolicy", Pictures(), seed=0, **options)
    found = PolicyModel(Checkpoint(path := saved(agent, tmp_path)).policy).respond(FRAMES).layers
    assert list(found) == ["conv1", "conv2", "conv3", "fc1", *layers]
    extractor = (agent.q_net if kind is DQN else agent.policy).features_extractor
    assert np.allclose(
        found["fc1"], extractor(torch.tensor(FRAMES / 255).float()).detach(), atol=1e-5
    )
    assert len(symprobe.probe(path, task=PICTURED).findings)
    with pytest.raises(SymprobeError, match=r"\(1, 40, 44\).*\(1, 44, 40\)"):
        symprobe.probe(path, task=load_task("room-small", observations=FRAMES.swapaxes(2, 3)))


def test_layers_that_old_versions_shared_go_to_both_sides():
    env = POLE.simulator.env
    stock = PPO("MlpPolicy", env, seed=0).policy
    stock.mlp_extractor.value_net[0].load_state_dict(stock.mlp_extractor.policy_net[0].state_dict())
    old = {
        name.replace("policy_net.0", "shared_net.0").replace("_net.2", "_net.0"): weight
        for name, weight in stock.state_dict().items()
        if "value_net.0" not in name
    }
    rebuilt = build_policy(old, env.observation_space, env.action_space).state_dict()
    assert all(torch.equal(rebuilt[name], weight) for name, weight in stock.state_dict().items())


@pytest.mark.parametrize(("kind", "options"), [(DQN, {}), (PPO, {"n_steps": 64})])
def test_an_agent_is_never_analysed_without_its_normalisation(kind, options, tmp_path):
    env = VecNormalize(make_vec_env("CartPole-v1"))
    agent = kind("MlpPolicy", env, seed=0, **options).learn(64)
    path = saved(agent, tmp_path)
    for source in path, kind.load(path):
        with pytest.raises(SymprobeError, match="VecNormalize"):
            symprobe.probe(source, task=POLE)
    with pytest.raises(SymprobeError, match="never opened"):
        symprobe.probe(path, task=POLE, normalisation="vecnormalize.pkl")
    statistics = tmp_path / "n.json"
    statistics.write_text(
        json.dumps({"mean": env.obs_rms.mean.tolist(), "var": env.obs_rms.var.tolist()})
    )
    own = agent.predict(env.normalize_obs(POLE.observations), deterministic=True)[0]
    assert np.array_equal(
        Checkpoint(path).model(str(statistics), None).respond(POLE.observations).actions, own
    )
    from_file, live = (
        symprobe.probe(path, task=POLE, normalisation=str(statistics)),
        symprobe.probe(agent, task=POLE),
    )
    assert np.allclose(from_file.findings.similarity, live.findings.similarity, equal_nan=True)


def test_checkpoints_in_finite_tasks(tmp_path):
    lake = saved(DQN("MlpPolicy", "FrozenLake-v1", seed=0).learn(20), tmp_path)
    assert set(symprobe.probe(lake, task="FrozenLake-v1").findings.layer) == {"fc1", "fc2", "q"}
    with pytest.raises(SymprobeError, match="16 numbered states"):
        symprobe.probe(lake, task="FrozenLake8x8-v1")
    other_pixels = saved(A2C("MlpPolicy", TaskEnv(ROOM, View(agent_pixel=0.5))).learn(5), tmp_path)
    with pytest.raises(SymprobeError, match="does not seem to show"):
        symprobe.probe(other_pixels, task=ROOM)


def test_a_pickled_object_among_the_weights_is_refused(tmp_path):
    original = saved(DQN("MlpPolicy", "CartPole-v1"), tmp_path)
    with zipfile.ZipFile(original) as good, zipfile.ZipFile(tmp_path / "bad.zip", "w") as bad:
        bad.writestr("data", good.read("data"))
        bad.writestr("policy.pth", pickle.dumps(tmp_path, protocol=2))
    with pytest.raises(SymprobeError, match="more than tensors"):
        Checkpoint(tmp_path / "bad.zip")


def test_own_labels_are_called_circular_and_a_reference_replaces_them(tmp_path):
    agent, reference = (PPO("MlpPolicy", "CartPole-v1", seed=seed) for seed in (0, 1))
    own = symprobe.probe(agent, task=POLE, measures=["equivariance"])
    other = symprobe.probe(agent, task=POLE, reference=str(saved(reference, tmp_path)))
    assert "circular" in repr(own) and "circular" not in repr(other)
    assert own.summary.query("relation == 'mirror'").untrained_similarity.min() > 0.98
    same_action = [
        o.pairs.query("pairs == 'same action' and layer == 'actor'").similarity.iloc[-1]
        for o in (own, other)
    ]
    assert same_action[0] > same_action[1]


def test_a_claimed_symmetry_is_checked_against_the_dynamics():
    assert POLE.caveats() == []
    for wrong in (
        Mirror("CartPole-v1", lambda s: s * [-1, -1, 1, 1], [1, 0], 40),
        Mirror("CartPole-v1", np.negative, [0, 1], 40),
    ):
        with pytest.raises(SymprobeError, match="not a symmetry of CartPole-v1"):
            wrong.caveats()


def test_a_users_own_symmetry_with_continuous_actions():
    def set_state(env, seen):
        env.unwrapped.state = np.array([np.arctan2(seen[1], seen[0]), seen[2]])

    claim = "Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, 30
    assert "not checked" in Mirror(*claim).caveats()[0]
    agent = PPO("MlpPolicy", "Pendulum-v1", seed=0)
    outcome = symprobe.probe(agent, task=Mirror(*claim, set_state))
    assert set(outcome.findings.relation) == {"mirror"} and "not checked" not in repr(outcome)
