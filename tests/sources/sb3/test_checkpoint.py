"""Stable-Baselines3's agents, from files and live, against their own `predict`."""

import base64
import json
import pickle
import zipfile
from collections import OrderedDict
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
import yaml
from gymnasium import spaces
from sb3_contrib import ARS, QRDQN, TQC, TRPO, MaskablePPO, RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker, TimeFeatureWrapper
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

import symprobe
from symprobe import Mirror, SymprobeError, TaskEnv, View, load_task
from symprobe.sources.network import Network
from symprobe.sources.sb3.building import build_policy
from symprobe.sources.sb3.checkpoint import Checkpoint
from symprobe.sources.sb3.perceptrons import Perceptrons
from symprobe.sources.sb3.wrappers import earlier_layout
from symprobe.tasks.environments.environment import Environment
from symprobe.tasks.examination import Interface
from symprobe.tasks.model import Context

ROOM = load_task("room-small")
FRAMES = np.random.default_rng(0).integers(256, size=(16, 1, 40, 44), dtype=np.uint8)
SMALL = {"buffer_size": 200}
SHORT = {"n_steps": 32, "batch_size": 32}
SIDES = ["actor.fc1", "actor", "critic.fc1", "critic"]
TWINS = [*SIDES, "critic2.fc1", "critic2"]


@pytest.fixture(scope="module")
def pendulum():
    return Mirror("Pendulum-v1", lambda s: s * [1, -1, -1], np.negative, 20)


@pytest.fixture
def saved(tmp_path):
    def save(agent, name="agent.zip"):
        agent.save(tmp_path / name)
        return tmp_path / name

    return save


def shaken(agent):
    """Weights far from any initialisation, as training would leave them."""
    with torch.no_grad():
        for parameter in agent.policy.parameters():
            parameter.add_(torch.randn_like(parameter) * (0.7 if parameter.ndim > 1 else 0.05))
    return agent


def greedy(agent, seen):
    return agent.predict(seen, deterministic=True)[0]


def own_values(agent, seen):
    policy, x = agent.policy, agent.policy.obs_to_tensor(seen)[0]
    if isinstance(agent, DQN | QRDQN):
        q = policy.q_net(x) if isinstance(agent, DQN) else policy.quantile_net(x).mean(1)
        return q.amax(1)
    if isinstance(agent, SAC | TD3 | TQC):
        q = policy.critic(x, torch.tensor(policy.scale_action(greedy(agent, seen))))
        return q.mean((1, 2)) if isinstance(agent, TQC) else sum(q)[:, 0] / len(q)
    return policy.predict_values(x)[:, 0]


@pytest.mark.parametrize(
    ("kind", "continuous", "options", "policy", "layers"),
    [
        (DQN, False, SMALL, {}, ["fc1", "q"]),
        (QRDQN, False, SMALL, {"n_quantiles": 5}, ["fc1", "q"]),
        (PPO, False, {}, {"activation_fn": partial(nn.LeakyReLU, 0.3)}, SIDES),
        (PPO, True, {"use_sde": True}, {"squash_output": True}, SIDES),
        (A2C, True, {}, {"activation_fn": partial(nn.ELU, alpha=0.2)}, SIDES),
        (TRPO, True, {}, {}, SIDES),
        (A2C, False, {}, {"net_arch": {"pi": [], "vf": [8]}}, SIDES[1:]),
        (MaskablePPO, False, {}, {}, SIDES),
        (ARS, False, {}, {}, SIDES[:2]),
        (ARS, True, {}, {"with_bias": False}, SIDES[:2]),
        (SAC, True, SMALL, {}, TWINS),
        (SAC, True, {"use_sde": True, **SMALL}, {"clip_mean": 0.3}, TWINS),
        (TD3, True, SMALL, {}, TWINS),
        (DDPG, True, SMALL, {}, SIDES),
        (TQC, True, SMALL, {"n_quantiles": 3}, TWINS),
    ],
)
def test_a_file_gives_the_outputs_of_the_agent_that_saved_it(
    kind, continuous, options, policy, layers, pole, pendulum, saved, model_of
):
    task, policy = pendulum if continuous else pole, {"net_arch": [8], **policy}
    agent = shaken(kind("MlpPolicy", task.simulator.name, policy_kwargs=policy, seed=0, **options))
    seen, model = task.observations, model_of(saved(agent), task)
    rebuilt, live = model.respond(seen), model_of(agent, task).respond(seen)
    assert list(rebuilt.layers) == layers
    assert all(np.allclose(rebuilt.layers[name], live.layers[name], atol=1e-5) for name in layers)
    assert (rebuilt.outputs, rebuilt.deciding) == (live.outputs, live.deciding)
    assert np.array_equal(live.actions, greedy(agent, seen)) and np.ptp(rebuilt.actions) > 0
    assert np.allclose(rebuilt.actions, live.actions, atol=1e-5)
    assert np.allclose(model.actor()(seen[1:3], None), rebuilt.actions[1:3], atol=1e-5)
    assert np.array_equal(greedy(Checkpoint(saved(agent)).policy, seen), live.actions)
    in_numpy = kind is not MaskablePPO and "activation_fn" not in policy
    assert isinstance(model, Perceptrons) == in_numpy
    if kind is not ARS:
        assert np.allclose(rebuilt.values, own_values(agent, seen).detach(), atol=1e-4)
    fresh = [model.untrained(seed).respond(seen).layers[layers[0]] for seed in range(3)]
    assert len({layer.tobytes() for layer in [*fresh, rebuilt.layers[layers[0]]]}) == 4


@pytest.mark.parametrize(
    ("options", "memories"),
    [
        ({"n_lstm_layers": 2}, {"actor.lstm", "critic.lstm"}),
        ({"shared_lstm": True, "enable_critic_lstm": False}, {"lstm"}),
        ({"enable_critic_lstm": False}, {"actor.lstm"}),
    ],
)
def test_a_recurrent_file_follows_episodes(options, memories, pendulum, saved, model_of):
    options = {"lstm_hidden_size": 8, "net_arch": [8], **options}
    agent = shaken(RecurrentPPO("MlpLstmPolicy", "Pendulum-v1", policy_kwargs=options, seed=0))
    seen, ages = pendulum.observations, np.r_[0:25, 0:3, 0:12]
    own, state = [], None
    for observation, age in zip(seen, ages, strict=True):
        action, state = agent.predict(observation, state, np.array([age == 0]), True)
        own.append(action)
    read = np.array([39, 3, 26, 24])
    responses = model_of(saved(agent), pendulum).respond(seen, Context(ages, read))
    assert np.allclose(responses.actions, np.array(own)[read], atol=1e-5)
    assert not np.allclose(responses.actions, greedy(agent, seen[read]), atol=1e-2)
    assert {name for name in responses.layers if "lstm" in name} == memories


def test_a_linear_policy_of_an_old_version(pendulum):
    agent, env = shaken(ARS("LinearPolicy", "Pendulum-v1")), pendulum.simulator.env
    old = {"action_net.weight": agent.policy.action_net[0].weight}
    policy = build_policy(type(agent.policy), old, env.observation_space, env.action_space)
    assert np.array_equal(
        greedy(policy, pendulum.observations), greedy(agent, pendulum.observations)
    )


def test_layers_that_old_versions_shared_go_to_both_sides(pole):
    env = pole.simulator.env
    stock = PPO("MlpPolicy", "CartPole-v1", seed=0).policy
    stock.mlp_extractor.value_net[0].load_state_dict(stock.mlp_extractor.policy_net[0].state_dict())
    old = {
        name.replace("policy_net.0", "shared_net.0").replace("_net.2", "_net.0"): weight
        for name, weight in stock.state_dict().items()
        if "value_net.0" not in name
    }
    rebuilt = build_policy(type(stock), old, env.observation_space, env.action_space).state_dict()
    assert all(torch.equal(rebuilt[name], weight) for name, weight in stock.state_dict().items())


def pictured(frames, high=255):
    env = TaskEnv(load_task("room-small", observations=frames))
    env._seen, env.observation_space = frames, spaces.Box(0, high, frames.shape[1:], np.uint8)
    return env


@pytest.mark.parametrize(
    ("kind", "options", "heads"), [(DQN, SMALL, ["q"]), (PPO, SHORT, SIDES[1::2])]
)
def test_a_cnn_runs_on_scaled_pixels(kind, options, heads, saved, examined):
    agent = kind("CnnPolicy", env := pictured(FRAMES), seed=0, **options)
    found = examined(path := saved(agent), env.task).responses.layers
    assert list(found) == ["conv1", "conv2", "conv3", "fc1", *heads]
    extractor = (agent.q_net if kind is DQN else agent.policy).features_extractor
    own = extractor(torch.tensor(FRAMES[env.task.live] / 255).float())
    assert np.allclose(found["fc1"], own.detach(), atol=1e-5)
    with pytest.raises(SymprobeError, match=r"\(1, 40, 44\).*\(1, 44, 40\)"):
        examined(path, load_task("room-small", observations=FRAMES.swapaxes(2, 3)))


def test_bytes_from_0_to_1_are_not_divided_by_255(saved, examined):
    env = pictured(FRAMES[:, :, :4, :4] % 2, high=1)
    agent = shaken(A2C("MlpPolicy", env, seed=0))
    values = examined(saved(agent), env.task).responses.values
    assert np.allclose(values, own_values(agent, env._seen[env.task.live]).detach(), atol=1e-4)


class Parts(gym.ObservationWrapper):
    """Pendulum as a dict, with a number and a picture that has its channels last."""

    def __init__(self):
        super().__init__(gym.make("Pendulum-v1", max_episode_steps=20))
        picture = spaces.Box(0, 255, (36, 38, 1), np.uint8)
        parts = OrderedDict(state=self.env.observation_space, side=spaces.Discrete(2), eye=picture)
        self.observation_space = spaces.Dict(parts)

    def observation(self, seen):
        eye = (FRAMES[0, 0, :36, :38, None] * abs(seen[0])).astype(np.uint8)
        return {"state": seen, "side": int(seen[1] > 0), "eye": eye}


def test_dict_observations_with_some_keys_normalised(saved, tmp_path, model_of):
    env = VecNormalize(make_vec_env(Parts), norm_obs_keys=["state"])
    agent = PPO("MultiInputPolicy", env, n_epochs=1, seed=0, **SHORT).learn(32)
    env.save(tmp_path / "vecnormalize.pkl")
    task = Environment(Parts(), symmetries=())
    raw = [Parts().reset(seed=seed)[0] for seed in range(8)]
    own = [greedy(agent, env.normalize_obs(seen)) for seen in raw]
    for source in saved(agent), agent:
        responses = model_of(source, task).respond(np.array([*map(task.simulator.pack, raw)]))
        assert np.allclose(responses.actions, own, atol=1e-6)
        assert list(responses.layers)[:5] == ["conv1", "conv2", "conv3", "fc1", "actor.fc1"]


class Sine(ActorCriticPolicy):
    def _build_mlp_extractor(self):
        self.activation_fn = nn.SiLU
        super()._build_mlp_extractor()


class Features(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 6)
        self.fc = nn.Linear(4, 6)

    def forward(self, x):
        return self.fc(x).relu()


@pytest.mark.parametrize(
    ("policy", "options", "cause"),
    [
        (Sine, {}, "policy is .*Sine"),
        ("MlpPolicy", {"features_extractor_class": Features}, "extractor is .*Features"),
        ("MlpPolicy", {"activation_fn": lambda: nn.LeakyReLU(0.3)}, "activation is a function"),
    ],
)
def test_code_of_its_own_is_refused_in_a_file_and_read_live(
    policy, options, cause, pole, saved, model_of
):
    agent, x = PPO(policy, "CartPole-v1", policy_kwargs=options), torch.tensor(pole.observations)
    with pytest.raises(SymprobeError, match=f"{cause}.*load the agent yourself"):
        model_of(saved(agent), pole)
    layers = model_of(agent, pole).respond(pole.observations).layers
    features = agent.policy.features_extractor(x)
    hidden = agent.policy.mlp_extractor.policy_net(features)
    assert np.allclose(layers["actor.fc2"], hidden.detach(), atol=1e-6)
    assert np.allclose(layers.get("fc1", pole.observations), features.detach(), atol=1e-6)


def test_a_predict_that_differs_from_forward_is_refused(pole, model_of):
    class Contrary(ActorCriticPolicy):
        def _predict(self, observation, deterministic=False):
            return 1 - super()._predict(observation, deterministic)

    with pytest.raises(SymprobeError, match="different actions"):
        model_of(PPO(Contrary, "CartPole-v1"), pole).respond(pole.observations)


def test_a_compiled_policy(pole, saved, model_of):
    agent = shaken(PPO("MlpPolicy", "CartPole-v1", seed=0))
    own = own_values(agent, pole.observations).detach()
    agent.policy = torch.compile(agent.policy, backend="eager")
    for source in agent, saved(agent), Network(agent.policy, normalisation="none"):
        assert np.allclose(model_of(source, pole).respond(pole.observations).values, own, atol=1e-5)


@pytest.mark.parametrize(("kind", "options"), [(DQN, SMALL), (PPO, SHORT), (SAC, SMALL)])
def test_an_agent_is_never_read_without_its_normalisation(
    kind, options, pole, pendulum, saved, tmp_path, model_of
):
    task = pendulum if kind is SAC else pole
    env, seen = VecNormalize(make_vec_env(task.simulator.name)), task.observations
    agent = kind("MlpPolicy", env, policy_kwargs={"net_arch": [8]}, seed=0, **options).learn(64)
    path, own = saved(shaken(agent)), greedy(agent, env.normalize_obs(seen))
    in_plain_env = kind.load(path, env=gym.make(task.simulator.name))
    strays = [path, kind.load(path), in_plain_env, saved(in_plain_env, "again.zip")]
    (tmp_path / "config.yml").write_text("learning_rate: 0.1")  # not the zoo's
    for source in strays:
        with pytest.raises(SymprobeError, match="VecNormalize"):
            model_of(source, task)
    (tmp_path / "apart").mkdir()
    env.save(pickled := tmp_path / "apart" / "stats.pkl")
    moments = {"mean": env.obs_rms.mean.tolist(), "var": env.obs_rms.var.tolist()}
    (written := tmp_path / "apart" / "n.json").write_text(json.dumps(moments))
    for source in strays:
        for given in pickled, written, f"other=none,agent={pickled}":
            assert np.allclose(
                model_of(source, task, str(given)).respond(seen).actions, own, atol=1e-5
            )
    assert not np.allclose(model_of(path, task, "none").respond(seen).actions, own, atol=1e-2)
    env.save(tmp_path / "vec_normalize.pkl")
    for source in path, agent:
        assert np.allclose(model_of(source, task).respond(seen).actions, own, atol=1e-5)


@pytest.mark.parametrize(("kind", "options"), [(DQN, SMALL), (PPO, SHORT), (SAC, SMALL)])
def test_a_plain_agent_does_not_take_its_neighbours_statistics(
    kind, options, pole, pendulum, saved, tmp_path, model_of
):
    task = pendulum if kind is SAC else pole
    agent = kind("MlpPolicy", task.simulator.name, seed=0, **options).learn(64)
    VecNormalize(make_vec_env(task.simulator.name)).save(tmp_path / "vecnormalize.pkl")
    assert model_of(saved(agent), task).respond(task.observations).inputs is None


def test_the_zoos_wrappers_are_applied_as_the_real_ones_are(pendulum, tmp_path, examined):
    normalised = VecNormalize(make_vec_env("Pendulum-v1", wrapper_class=TimeFeatureWrapper))
    env = VecFrameStack(normalised, 3)
    agent = shaken(PPO("MlpPolicy", env, n_epochs=1, seed=0, **SHORT).learn(64))
    (folder := tmp_path / "Pendulum-v1").mkdir()
    agent.save(tmp_path / "Pendulum-v1.zip")
    normalised.save(folder / "vecnormalize.pkl")
    wrapper = "sb3_contrib.common.wrappers.TimeFeatureWrapper"
    config = OrderedDict(
        env_wrapper=[wrapper], frame_stack=3, normalize=True, n_timesteps=64, train_freq=(1, "a")
    )
    (folder / "config.yml").write_text(yaml.dump(config))
    normalised.training = normalised.norm_reward = False
    env.seed(0)
    seen, stacks, score = env.reset(), [], 0.0
    for _ in range(200):
        stacks.append(seen[0].copy())
        seen, reward, *_ = env.step(greedy(agent, seen))
        score += reward[0]
    for source in tmp_path / "Pendulum-v1.zip", agent:
        found = examined(source, pendulum)
        assert found.competence["score"] == pytest.approx(score, rel=1e-4)
        steps = found.context.read[:20]
        assert np.allclose(found.responses.inputs[:20], np.array(stacks)[steps], atol=1e-3)

    (folder / "config.yml").write_text("env_wrapper: rl_zoo3.wrappers.HistoryWrapper")
    with pytest.raises(SymprobeError, match=r"HistoryWrapper.*wrap the task"):
        examined(tmp_path / "Pendulum-v1.zip", pendulum)


def test_the_wrappers_of_a_live_agent_are_applied_or_refused(pole, model_of):
    env, seen = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")), pole.observations
    agent = PPO("MlpPolicy", env, n_epochs=1, seed=0, **SHORT).learn(32)
    env.update_running_mean = False
    assert np.allclose(model_of(agent, pole).respond(seen).inputs, env.observation(seen))
    doubled = gym.wrappers.TransformObservation(gym.make("CartPole-v1"), lambda s: 2 * s, None)
    with pytest.raises(SymprobeError, match="behind a TransformObservation"):
        model_of(agent := PPO("MlpPolicy", doubled), pole)
    assert model_of(agent, Environment(doubled, ())).respond(seen).inputs is None


def test_ars_is_not_read_without_its_normalisation(pole, saved, model_of):
    agent = ARS("LinearPolicy", VecNormalize(make_vec_env("CartPole-v1")), n_delta=2, seed=0)
    with pytest.raises(SymprobeError, match="VecNormalize"):
        model_of(saved(agent.learn(10)), pole)


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("name", ["Ant", "Humanoid", "InvertedDoublePendulum", "Reacher"])
def test_earlier_observations_are_those_of_version_4(name):
    options = {"use_contact_forces": True} if name == "Ant" else {}
    old, new = gym.make(f"{name}-v4", **options), gym.make(f"{name}-v5")
    for env in old, new:
        env.reset(seed=0)
    for _ in range(15):
        new.unwrapped.set_state(old.unwrapped.data.qpos, old.unwrapped.data.qvel)
        then, now = (env.step(env.action_space.high / 10)[0][None] for env in (old, new))
    select, _ = earlier_layout(Interface(f"{name}-v5", now, new.action_space), then.size, then)
    assert np.allclose(select(now, None), then, atol=1e-3)


def test_the_zoos_tasks_without_velocities(pole, saved, model_of):
    agent = shaken(PPO("MlpPolicy", "CartPole-v1", seed=0))
    model, seen = model_of(saved(agent, "CartPoleNoVel-v1.zip"), pole), pole.observations
    assert np.array_equal(model.respond(seen).actions, greedy(agent, seen * [1, 0, 1, 0]))


def test_masks_in_a_finite_task(saved, examined):
    taxi = gym.make("Taxi-v4").unwrapped
    agent = shaken(MaskablePPO("MlpPolicy", "Taxi-v4", seed=0))
    found = examined(saved(agent), "Taxi-v4")
    states = np.array(found.space.states, int)
    moves = [[taxi.P[state][action][0][1] != state for action in range(6)] for state in states]
    own = agent.predict(states, deterministic=True, action_masks=np.array(moves))[0]
    assert np.array_equal(found.responses.actions, own)
    free = examined(agent, "Taxi-v4", masks=False).responses.actions
    assert np.array_equal(free, greedy(agent, states)) and not np.array_equal(free, own)


def test_masks_in_an_environment_are_mirrored_with_its_states(pole, saved, examined):
    def towards_the_lean(env):
        leans_right = env.unwrapped.state[2] > 0
        return np.array([not leans_right, leans_right])

    path = saved(shaken(MaskablePPO("MlpPolicy", "CartPole-v1", seed=0)))
    with pytest.raises(SymprobeError, match=r"gives none.*--no-masks"):
        examined(path, pole)
    masked = Mirror(
        ActionMasker(gym.make("CartPole-v1"), towards_the_lean), np.negative, [1, 0], 20
    )
    found = examined(path, masked)
    assert np.array_equal(found.responses.actions, found.observations[found.context.read, 2] > 0)


def test_checkpoints_in_finite_tasks(saved, examined):
    lake = saved(DQN("MlpPolicy", "FrozenLake-v1", seed=0, **SMALL).learn(20))
    assert set(symprobe.probe(lake, task="FrozenLake-v1").findings.layer) == {"fc1", "fc2", "q"}
    with pytest.raises(SymprobeError, match="16 numbered states"):
        examined(lake, "FrozenLake8x8-v1")
    other_pixels = saved(A2C("MlpPolicy", TaskEnv(ROOM, View(agent_pixel=0.5))).learn(5))
    with pytest.raises(SymprobeError, match="does not seem to show"):
        examined(other_pixels, ROOM)


def test_nothing_that_a_file_names_is_run(pole, saved, tmp_path, model_of):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    original, bad = saved(DQN("MlpPolicy", "CartPole-v1", **SMALL)), tmp_path / "bad.zip"
    with zipfile.ZipFile(original) as good:
        data, weights = json.loads(good.read("data")), good.read("policy.pth")
    entry = {":serialized:": base64.b64encode(pickle.dumps(Touch())).decode()}
    keys = "policy_class", "policy_kwargs", "observation_space", "_last_obs"
    spoiled = [(data | {key: entry}, weights) for key in keys]
    for content, stored in [*spoiled, (data, pickle.dumps(Touch(), protocol=2))]:
        with zipfile.ZipFile(bad, "w") as archive:
            archive.writestr("data", json.dumps(content))
            archive.writestr("policy.pth", stored)
        with pytest.raises(SymprobeError, match=r"bad\.zip"):
            model_of(bad, pole)
    (tmp_path / "stats.pkl").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(SymprobeError, match="not a readable file of VecNormalize"):
        model_of(original, pole, str(tmp_path / "stats.pkl"))
    (tmp_path / "config.yml").write_text(f"a: !!python/object/apply:open ['{tmp_path}/ran', w]")
    model_of(original, pole)
    assert not (tmp_path / "ran").exists()


def test_a_damaged_zip_gets_one_message(saved):
    path = saved(DQN("MlpPolicy", "CartPole-v1", **SMALL))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(SymprobeError, match="not a readable Stable-Baselines3 checkpoint"):
        Checkpoint(path)
