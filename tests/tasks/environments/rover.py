"""A small MuJoCo environment, for the fixture `rover`."""

import gymnasium as gym
import numpy as np
import pytest

ROVER = """
<mujoco><option timestep="0.01" integrator="implicitfast"/><worldbody>
  <geom type="plane" size="0 0 1"/>{world}
  <body pos="0 0 .1"><freejoint/><geom type="box" size=".2 .1 .03" mass="2"/>
    <geom size=".03" pos=".17 0 -.07" mass=".1" condim="1" priority="1"/>
    <body pos="-.1 .2 0"><joint name="left" axis="0 1 0" damping=".1"/>
      <geom size=".1" mass=".3"/></body>
    <body pos="-.1 -.2 0"><joint name="right" axis="0 -1 0" damping="{damping}"/>
      <geom size=".1" mass=".3"/></body>
  </body></worldbody>
  <actuator><motor joint="right" gear="-1"/><motor joint="left"/></actuator>
</mujoco>"""


class Rover(gym.Env):
    """A plain environment around MuJoCo, with no set_state. It is told how fast to turn.

    It shows its wheels' speeds (the right one's axis is reversed), the rate of its turn, the
    command, its last action and a clock. Both actions drive forwards, the right wheel first.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (8,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (2,), np.float64)

    def __init__(self, damping=0.1, world="", turns=(-1, 1), gain=1.0, noise=0.0):
        mujoco = pytest.importorskip("mujoco")
        self.model = mujoco.MjModel.from_xml_string(ROVER.format(damping=damping, world=world))
        self.data, self.turns, self.gains, self.noise = (
            mujoco.MjData(self.model),
            turns,
            [gain, 1],
            noise,
        )

    def reset(self, *, seed=None, options=None):
        import mujoco

        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self.data.qvel[6:] = self.np_random.normal(size=2)
        self.command, self.steps = self.np_random.uniform(*self.turns), 0
        return self._seen([0, 0]), {}

    def step(self, action):
        import mujoco

        self.data.ctrl[:], self.steps = action * self.gains, self.steps + 1
        mujoco.mj_step(self.model, self.data, 4)
        reward = -abs(self.data.qvel[5] - self.command)
        return self._seen(action), reward, False, self.steps == 60, {}

    def _seen(self, action):
        phase, speeds = 2 * np.pi * self.steps / 15, self.data.qvel[[6, 7, 5]]
        speeds += self.noise * self.np_random.normal(size=3)
        return np.array([*speeds, self.command, *action, np.sin(phase), np.cos(phase)])
