import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import symprobe
from symprobe import Symmetry, SymprobeError

RNG = np.random.default_rng(0)
SEEN = RNG.normal(size=(60, 3)).astype(np.float32)
MIRROR = Symmetry(observations=lambda s: s[[1, 0, 2]] * [1, 1, -1], actions=lambda a: -a[::-1])


def image(rows):
    return rows[..., [1, 0, 2]] * np.float32([1, 1, -1])


def back(actions):
    return -np.asarray(actions)[..., ::-1]


def by_hand(fresh):
    """The mean of two separate runs through an episode, one of them mirrored."""
    one, other = fresh(), fresh()
    return np.array([(np.ravel(one(x)) + back(np.ravel(other(image(x))))) / 2 for x in SEEN[:8]])


def repaired(model):
    return symprobe.symmetrise(model, inputs=SEEN, generators=MIRROR).model


def onnx_policy(recurrent, fixed_batch):
    """With `fixed_batch`, it reads only the first row, and so cannot run two at once."""
    onnx = pytest.importorskip("onnx")
    rng, make = np.random.default_rng(1), onnx.helper
    shapes = {"w": (1, 12, 3), "r": (1, 12, 4), "w0": (3, 4), "mean": (4, 2), "v": (4, 1)}
    arrays = {name: rng.normal(size=shape).astype("f") for name, shape in shapes.items()}
    arrays |= {"steps": np.array([1, -1, 3]), "rows": np.array([1, 4])}
    arrays["first"] = np.array([0])
    nodes = [
        make.make_node("MatMul", ["obs", "w0"], ["sum"]),
        make.make_node("Softplus", ["sum"], ["h_out"]),
    ]
    if recurrent:
        nodes = [
            make.make_node("Reshape", ["obs", "steps"], ["x"]),
            make.make_node("GRU", ["x", "w", "r", "", "", "h_in"], ["", "h_out"], hidden_size=4),
        ]
    nodes += [
        make.make_node("Reshape", ["h_out", "rows"], ["flat"]),
        make.make_node("Gather", ["flat", "first"], ["hidden"])
        if fixed_batch
        else make.make_node("Identity", ["flat"], ["hidden"]),
        make.make_node("MatMul", ["hidden", "mean"], ["actions"]),
        make.make_node("MatMul", ["hidden", "v"], ["value"]),
    ]
    ports = (
        {"obs": [1, 3], "h_in": [1, 1, 4]},
        {"actions": [1, 2], "value": [1, 1], "h_out": [1, 1, 4]},
    )
    inputs, outputs = (
        [make.make_tensor_value_info(n, 1, s) for n, s in own.items() if recurrent or n[0] != "h"]
        for own in ports
    )
    weights = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = make.make_graph(nodes, "policy", inputs, outputs, weights)
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
    make.set_model_props(model, {"joint_names": "l_knee,r_knee"})
    return model


def stepper(model, output=0):
    session = pytest.importorskip("onnxruntime").InferenceSession(model.SerializeToString())
    state = {port.name: np.zeros(port.shape, "f") for port in session.get_inputs()[1:]}

    def step(seen):
        results = session.run(None, {"obs": seen[None], **state})
        state.update(dict.fromkeys(state, results[-1]))
        return results[output][0]

    return step


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("fixed_batch", [False, True])
def test_an_onnx_file_becomes_one_file_with_its_ports_and_metadata(recurrent, fixed_batch, command):
    original, onnx = onnx_policy(recurrent, fixed_batch), pytest.importorskip("onnx")
    onnx.save(original, "policy.onnx")
    np.save("seen.npy", SEEN)
    rows = [(0, 1, 1), (1, 0, 1), (2, 2, -1), (0, 1, -1), (1, 0, -1)]
    table = pd.DataFrame(rows, columns=["from", "to", "sign"])
    table.assign(kind=["observation"] * 3 + ["action"] * 2).to_csv("map.csv", index=False)
    if recurrent and fixed_batch:  # drawing a report is slow, so the command is run once
        arguments = "--unchecked", "--generators", "map.csv", "--out", "a"
        printed = command("symmetrise", "policy.onnx", *arguments)
        assert "h_in is 8 long, not 4" in printed and "It was not checked" in printed
        model = onnx.load("a/repaired.onnx")
    else:
        model = symprobe.symmetrise("policy.onnx", inputs="seen.npy", generators="map.csv").model
    onnx.checker.check_model(model, full_check=True)
    assert model.metadata_props == original.metadata_props
    assert model.graph.input[0] == original.graph.input[0]
    assert model.graph.output[:2] == original.graph.output[:2]
    assert sum(node.name == "" and node.op_type == "MatMul" for node in model.graph.node) == (
        3 - recurrent
    ) * (1 + fixed_batch)
    ours, mirrored = ([*map(stepper(model), rows)] for rows in (SEEN[:8], image(SEEN[:8])))
    assert np.allclose(ours, by_hand(lambda: stepper(original)), atol=1e-6)
    assert np.allclose(ours, back(mirrored), atol=1e-6)
    values = [stepper(original, 1)(seen) for seen in (SEEN[0], image(SEEN[0]))]
    assert np.allclose(stepper(model, 1)(SEEN[0]), np.mean(values))


def test_a_functions_actions_spreads_and_values_each_return_in_their_own_way():
    def policy(x):
        return {
            "mean": x[:, :2] + np.array([1, 0]),
            "std": x[:, :2] ** 2 * [1, 3],
            "value": x[:, :1],
        }

    found = repaired(policy)(np.array([[1.0, 2, 3]]))
    assert {name: own.tolist() for name, own in found.items()} == {
        "mean": [[0.5, -0.5]],
        "std": [[2, 8]],
        "value": [[1.5]],
    }


def test_outputs_that_are_not_averaged_are_named():
    def policy(x):
        return {"actions": x[:, :2], "value": x[:, :1], "choice": x[:, :2].argmax(axis=1)}

    outcome = symprobe.symmetrise(policy, inputs=SEEN, generators=MIRROR)
    assert "stay the original's: 'choice'." in repr(outcome)


def test_a_quarter_turn_averages_the_scores_of_four_actions():
    turn = Symmetry(observations=lambda s: [-s[1], s[0]], actions=[1, 2, 3, 0])
    outcome = symprobe.symmetrise(
        lambda x: x[:, :1] * np.array([4.0, 0, 0, 0]), inputs=SEEN[:, :2], generators=turn
    )
    assert outcome.model(np.array([[1.0, 2]])).tolist() == [[1, 2, -1, -2]]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(5, 2)
        self.cell.weight.data = torch.tensor(np.random.default_rng(2).normal(size=(2, 5))).float()
        self.register_buffer("kept", torch.zeros(1, 2))

    def forward(self, x, memory=None):
        memory = torch.zeros(len(x), 2) if memory is None else memory
        memory = self.cell(torch.cat([x, memory], 1)).tanh()
        return 2 * memory, memory


class Buffered(Recurrent):
    def forward(self, x):
        self.kept[:] = self.cell(torch.cat([x, self.kept], 1)).tanh()
        return 2 * self.kept

    @torch.jit.export
    def reset_memory(self):
        self.kept[:] = 0.0


def threaded(module):
    memory = None

    def step(seen):
        nonlocal memory
        actions, memory = module(torch.tensor(seen[None]), memory)
        return actions.detach().numpy()[0]

    return step


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_branch_of_a_module_has_its_own_memory():
    module = Recurrent()
    expected = by_hand(lambda: threaded(module))
    assert np.allclose([*map(threaded(repaired(module)), SEEN[:8])], expected, atol=1e-6)
    buffered = Buffered()
    buffered.load_state_dict(module.state_dict())
    buffered.kept += 1  # it is in the middle of an episode
    model = repaired(scripted := torch.jit.script(buffered))
    for _ in range(2):
        with torch.no_grad():
            found = torch.cat([model(torch.tensor(seen[None])) for seen in SEEN[:8]])
        assert np.allclose(found, expected, atol=1e-6)
        model.reset_memory()
    assert isinstance(model, nn.Module) and (scripted.kept == 1).all()


def steering(bias):
    return lambda x: np.tanh(0.3 * (x[:, [3]] - x[:, [2]]) * np.array([1, -1]) + [0.2 + bias, 0.2])


def test_the_bias_that_the_repair_removes_is_the_policys_and_the_rest_the_bodys(rover):
    task = rover(damping=0.104, turns=(0, 0))
    outcome = symprobe.symmetrise(steering(-0.05), task=task, episodes=6)
    turn = outcome.biases[outcome.biases.coordinate == 2].set_index("player")
    # Both the policy's weak right wheel and the body's stiff one turn it to the right.
    assert turn.high.removed < 0 and turn.high.repair < 0 and turn.low.mirror > 0
    even = symprobe.symmetrise(steering(0), task=task, episodes=6).biases
    assert turn["mean"].repair == pytest.approx(even[even.coordinate == 2]["mean"].iloc[0], rel=0.2)
    assert outcome.scores.set_index("player").low.change > 0
    assert "the repair removes: coordinate 2 -" in repr(
        outcome
    ) and "remains: coordinate 2 -" in repr(outcome)
    assert outcome.plot("biases")


class Fork(gym.Env):
    """It pays to go either way, and not to stay."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (2,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.normal(size=2) / 10
        return self.state, {}

    def step(self, action):
        self.state = (self.state + action) / 2
        return self.state, abs(self.state[0]), False, False, {}


def test_a_policy_that_takes_one_side_is_refused_in_play_and_from_its_log():
    def leftwards(x):
        return np.array([0.9, 0.9]) - 0.1 * x

    mirror = Symmetry(observations=np.negative, actions=np.negative)
    with pytest.raises(SymprobeError, match=r"does harm.*goes from 15\.\d+ to 0\.\d+"):
        symprobe.symmetrise(leftwards, task=gym.wrappers.TimeLimit(Fork(), 20), generators=mirror)
    with pytest.raises(SymprobeError, match="its gait breaks the symmetry"):
        symprobe.symmetrise(leftwards, inputs=0.8 + SEEN[:, :2] / 10, generators=mirror)
    with pytest.raises(SymprobeError, match="has to be checked"):
        symprobe.symmetrise(leftwards, generators=mirror)
    with pytest.raises(SymprobeError, match="--unchecked is for ONNX"):
        symprobe.symmetrise(leftwards, generators=mirror, unchecked=True)


def test_models_that_cannot_be_averaged_are_refused():
    swap, steps = Symmetry(observations=np.negative, actions=[1, 0]), []
    with pytest.raises(SymprobeError, match="a score for each action"):
        symprobe.symmetrise(lambda x: {"actions": (x[:, 0] > 0) * 1}, inputs=SEEN, generators=swap)
    normal = symprobe.Network(
        Recurrent(), call=lambda own, x: torch.distributions.Normal(own(x)[0], 1)
    )
    with pytest.raises(SymprobeError, match="give its mean"):
        repaired(normal)
    with pytest.raises(SymprobeError):  # the branches would share this memory
        repaired(lambda x: steps.append(1) or x[:, :2] + len(steps))


@pytest.mark.parametrize("algorithm", ["PPO", "DQN", "RecurrentPPO"])
def test_a_live_agent_is_mirrored_before_its_normalisation(algorithm):
    sb3, contrib = pytest.importorskip("stable_baselines3"), pytest.importorskip("sb3_contrib")
    vectors = sb3.common.vec_env
    env = vectors.VecNormalize(vectors.DummyVecEnv([lambda: gym.make("CartPole-v1")]))
    env.obs_rms.mean[:], env.obs_rms.var[:] = [0.5, -1, 0, 0.3], [1, 4, 0.25, 1]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        kind = "MlpLstmPolicy" if algorithm == "RecurrentPPO" else "MlpPolicy"
        agent = (getattr(sb3, algorithm, None) or contrib.RecurrentPPO)(kind, env)
    seen = np.random.default_rng(3).normal(size=(40, 4))
    mirror = Symmetry(observations=np.negative, actions=[1, 0])
    model = symprobe.symmetrise(agent, inputs=seen, generators=mirror).model

    def choices(own, rows):
        state = None
        for row in env.normalize_obs(rows):
            action, state = own.predict(row, state, deterministic=True)
            yield int(action)

    assert [*choices(model, seen)] == [1 - action for action in choices(model, -seen)]
    pairs = zip(choices(agent, seen), choices(agent, -seen), choices(model, seen), strict=True)
    agreed = [(ours, mean) for ours, theirs, mean in pairs if ours != theirs]
    assert len(agreed) < 40 and all(ours == mean for ours, mean in agreed)


def test_published_policies(shared_data):
    (
        pytest.importorskip("mujoco"),
        pytest.importorskip("stable_baselines3"),
        pytest.importorskip("onnx"),
    )
    with pytest.raises(SymprobeError, match="does harm"):
        agent = shared_data / "zoo/sac-Walker2d-v3/Walker2d-v3.zip"
        symprobe.symmetrise(agent, task="Walker2d-v5", episodes=2)
    g1 = shared_data / "robots/holosoma-g1"
    options = {"layout": g1 / "layout.csv", "policy": g1 / "ppo_g1_29dof.onnx"}
    table = symprobe.discover(g1 / "g1_29dof.urdf", **options).symmetries
    outcome = symprobe.symmetrise(
        options["policy"], inputs=g1 / "observations.npy", generators=table
    )
    assert "knee" in repr(outcome) and len(outcome.model.graph.node) <= 12
