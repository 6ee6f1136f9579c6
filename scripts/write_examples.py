"""Write the made-up inputs of the README and the tutorials into the folder `example`.

python scripts/write_examples.py [agent] [robot] [recording]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROVER = """\
<mujoco>
  <option timestep="0.01" integrator="implicitfast"/>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="chassis" pos="0 0 .1">
      <freejoint/>
      <geom type="box" size=".2 .1 .03" mass="2"/>
      <geom size=".03" pos=".17 0 -.07" mass=".1" condim="1" priority="1"/>
      <body pos="-.1 .2 0">
        <joint name="left_wheel" axis="0 1 0" damping=".1"/>
        <geom size=".1" mass=".3"/>
      </body>
      <body pos="-.1 -.2 0">
        <joint name="right_wheel" axis="0 1 0" damping=".103"/>
        <geom size=".1" mass=".3"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="left_wheel"/>
    <motor joint="right_wheel"/>
  </actuator>
</mujoco>
"""

LAYOUT = """\
term,kind,size
wheel_speed,joints,2
turn,odd,1
command,even,1
"""

MIRROR = """\
kind,from,to,sign
observation,0,1,1
observation,1,0,1
observation,2,2,-1
observation,3,3,1
action,0,1,1
action,1,0,1
"""

# The weights treat both sides alike, and the last bias weakens the right wheel by 0.07.
POLICY = """
<ir_version: 8, opset_import: ["": 13], metadata_props: ["joint_names": "left_wheel,right_wheel"]>
policy (float[1, 4] obs) => (float[1, 2] torque)
<
    float[4, 2] w1 = {-0.1, 0, 0, -0.1, 0.1, -0.1, 2, 2},
    float[2, 2] w2 = {1, 0, 0, 1},
    float[2] b2 = {0, -0.07}
>
{
    fc1 = MatMul(obs, w1)
    hidden = Tanh(fc1)
    torque = Gemm(hidden, w2, b2)
}"""


def agent(folder: Path) -> None:
    """A PPO checkpoint for CartPole, whose critic is taught to ignore left and right.

    The actor copies a controller, and the critic a quadratic cost. Unlike learning from rewards,
    that takes a second and gives much the same agent on any machine.
    """
    import torch
    from stable_baselines3 import PPO
    from torch.nn.functional import cross_entropy, mse_loss

    relu = {"activation_fn": torch.nn.ReLU}
    ppo = PPO("MlpPolicy", "CartPole-v1", policy_kwargs=relu, seed=0, device="cpu")
    policy, scaled = ppo.policy, torch.randn(500, 4)
    states = scaled * torch.tensor([1, 1, 0.1, 1])
    push_right = (states @ torch.tensor([0.5, 1, 20, 3]) > 0).long()
    values = -scaled.square().mean(dim=1, keepdim=True)
    optimiser = torch.optim.Adam(policy.parameters(), lr=0.003)
    for _ in range(300):
        logits = policy.get_distribution(states).distribution.logits
        hidden, mirrored = (policy.mlp_extractor.forward_critic(s) for s in (states, -states))
        loss = cross_entropy(logits, push_right) + mse_loss(policy.value_net(hidden), values)
        loss += mse_loss(hidden, mirrored) / hidden.var(dim=0).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    ppo.save(folder / "agent.zip")


def robot(folder: Path) -> None:
    """A rover with two faults: its right axle is stiff, and its policy drives that wheel weakly."""
    import onnx

    (folder / "rover.xml").write_text(ROVER)
    (folder / "layout.csv").write_text(LAYOUT)
    (folder / "mirror.csv").write_text(MIRROR)
    onnx.save(onnx.parser.parse_model(POLICY), folder / "policy.onnx")
    observations = np.random.default_rng(0).uniform([0, 0, -1, 0], [8, 8, 1, 0.5], (500, 4))
    np.save(folder / "log.npy", observations.astype(np.float32))


def recording(folder: Path) -> None:
    """Two rats in a W-maze. One has place cells, and the other cells that fire on both sides."""
    w_maze().to_csv(folder / "states.csv", index=False)
    rng = np.random.default_rng(0)
    position = run_through_maze(rng)
    from_axis = position.x - 365
    for name, across in ("place-cells", from_axis), ("mirror-cells", abs(from_axis)):
        spikes = []
        for unit, peak in enumerate(rng.integers(len(position), size=25)):
            squared_distance = (across - across[peak]) ** 2 + (position.y - position.y[peak]) ** 2
            rate = 0.1 + 8 * np.exp(-squared_distance / 1250)
            spikes += [(unit, time) for time in position.time.repeat(rng.poisson(rate * 0.05))]
        (rat := folder / name).mkdir(exist_ok=True)
        pd.DataFrame(spikes, columns=["unit", "time"]).to_csv(rat / "spikes.csv", index=False)
        position.to_csv(rat / "position.csv", index=False)


def w_maze() -> pd.DataFrame:
    """A base of 11 states with three arms of 10, in a camera's pixels."""
    rows = []
    for k, x in enumerate(np.linspace(252, 478, 11)):
        rows.append((f"base{k}", x, 155, f"base{k - 1}" if k else "", f"base{min(k, 10 - k)}"))
    for arm, x, root in ("left", 252, "base0"), ("centre", 365, "base5"), ("right", 478, "base10"):
        for k, y in enumerate(np.linspace(155, 400, 11)[1:], 1):
            before = f"{arm}{k - 1}" if k > 1 else root
            label = f"centre{k}" if arm == "centre" else f"side{k}"
            rows.append((f"{arm}{k}", x, y, before, label))
    return pd.DataFrame(rows, columns=["state", "x", "y", "neighbours", "mirror"]).round()


def run_through_maze(rng: np.random.Generator) -> pd.DataFrame:
    """50 trips from the end of the centre arm to the end of either other one, sampled at 20 Hz."""
    home, fork = (365, 400), (365, 155)
    trips = [[home, fork, (x, 155), (x, 400), (x, 155), fork] for x in rng.choice([252, 478], 50)]
    corners = np.concatenate(trips)
    lengths = np.linalg.norm(np.diff(corners, axis=0), axis=1)
    arrivals = np.append(0, np.cumsum(lengths / rng.uniform(30, 90, len(lengths))))
    time = np.arange(0, arrivals[-1], 0.05)
    x, y = (np.interp(time, arrivals, column) for column in corners.T)
    return pd.DataFrame({"time": time, "x": x, "y": y}).round(2)


EXAMPLES = {"agent": agent, "robot": robot, "recording": recording}

if __name__ == "__main__":
    names = sys.argv[1:] or EXAMPLES
    if not EXAMPLES.keys() >= set(names):
        sys.exit(__doc__)
    (example := Path("example")).mkdir(exist_ok=True)
    for name in names:
        EXAMPLES[name](example)
        print(f"Wrote the {name} into {example}/")
