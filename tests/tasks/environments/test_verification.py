import gymnasium as gym
import numpy as np
import pytest

import symprobe
from symprobe import Environment, Mirror, Symmetry, SymprobeError

# About the bottom of the valley, the slopes mirror each other. The goal and the wall do not.
VALLEY = Symmetry(observations=lambda s: [-np.pi / 3 - s[0], -s[1]], actions=[2, 1, 0])


class Warped(gym.ObservationWrapper):
    """Shows the cube root of each coordinate, so that the state cannot be read off."""

    def __init__(self, env):
        super().__init__(env)
        box = env.observation_space
        self.observation_space = gym.spaces.Box(np.cbrt(box.low), np.cbrt(box.high))

    def observation(self, observation):
        return np.cbrt(observation)


class Chase(gym.Env):
    """Walk to a target on a grid. It shows a dict, or with `drawn` an image."""

    MOVES = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])

    def __init__(self, drawn=False):
        place, self.drawn = gym.spaces.Box(-3, 3, (2,), np.int64), drawn
        self.observation_space = gym.spaces.Dict(agent=place, target=place)
        if drawn:
            self.observation_space = gym.spaces.Box(0, 1, (7, 7, 2), np.float32)
        self.action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agent, self.target = self.np_random.integers(-3, 4, (2, 2))
        return self._seen(), {}

    def step(self, action):
        self.agent = (self.agent + self.MOVES[action]).clip(-3, 3)
        done = bool((self.agent == self.target).all())
        return self._seen(), float(done), done, False, {}

    def _seen(self):
        if not self.drawn:
            return {"agent": self.agent, "target": self.target}
        image = np.zeros((7, 7, 2), np.float32)
        image[*self.agent + 3, 0] = image[*self.target + 3, 1] = 1
        return image


def test_the_false_mirror_of_mountain_car_fails_at_the_goal():
    fault = symprobe.verify("MountainCar-v0", VALLEY)
    env = gym.make("MountainCar-v0").unwrapped
    ends = []
    for state, action in (fault.state, int(fault.action)), (fault.other, 2 - int(fault.action)):
        env.state = np.array(state.strip("[]").split(","), float)
        ends.append(env.step(action)[2])
    assert ends[0] != ends[1] and "not a symmetry of MountainCar-v0" in str(fault)


def test_false_mirrors_are_refused_where_the_state_cannot_be_set():
    hidden = Environment(Warped(gym.make("Pendulum-v1")), symmetries=())
    true = Symmetry(observations=lambda s: s * [1, -1, -1], actions=np.negative)
    assert not hidden.verifier.setter and symprobe.verify(hidden, true) is None
    assert "not a symmetry" in str(
        symprobe.verify(hidden, Symmetry(observations=true.observations))
    )

    def valley(seen):
        return np.cbrt(VALLEY.observations(seen**3))

    with pytest.raises(SymprobeError, match="outside the observation space"):
        Mirror(Warped(gym.make("MountainCar-v0")), valley, [2, 1, 0]).caveats()


def test_a_false_mirror_of_pendulum_stops_probe_with_a_counterexample():
    false = Mirror("Pendulum-v1", lambda s: s * [1, -1, 1], np.negative)
    with pytest.raises(SymprobeError, match=r"not a symmetry of Pendulum-v1. Action .* leads to"):
        symprobe.probe(np.eye(3), task=false)


def test_a_mirror_that_forgets_to_swap_the_landers_legs_is_refused():
    pytest.importorskip("Box2D")
    claim = Symmetry(observations=lambda s: s * [-1, 1, -1, 1, -1, -1, 1, 1], actions=[0, 3, 2, 1])
    assert "not a symmetry" in str(symprobe.verify("LunarLander-v3", claim))


def test_an_approximate_symmetry_has_its_error_reported_and_fails_a_tighter_tolerance():
    class Draught(gym.Wrapper):
        def step(self, action):
            self.unwrapped.state[1] += 0.0005
            return self.env.step(action)

    mirror = Symmetry(observations=np.negative, actions=[1, 0])
    (test,) = symprobe.discover(
        Draught(gym.make("CartPole-v1")), generators=mirror
    ).tests.itertuples()
    # The two sides differ by twice the draught, and a push changes the speed by 0.195.
    assert test.holds == "approximately" and test.error == pytest.approx(0.001 / 0.195, rel=0.15)
    assert symprobe.verify(Draught(gym.make("CartPole-v1")), mirror, tolerance=0.002)


def test_dict_observations_work_through_the_group():
    def turned(seen):
        return {name: np.array([-y, x]) for name, (x, y) in seen.items()}

    assert symprobe.discover(Chase()).group == "D4"
    task = Mirror(Chase(), turned, [1, 2, 3, 0], states=20)
    assert task.caveats() == [] and task.group.name == "C4"
    (image,) = task.space.relation("orbit").maps
    first, second = (task.simulator.unpack(task.observations[row]) for row in (0, image[0]))
    assert all(np.array_equal(second[name], turned(first)[name]) for name in first)


def test_a_symmetry_may_act_on_images():
    def set_state(env, image):
        env.agent, env.target = (
            np.array(divmod(own.argmax(), 7)) - 3 for own in image.transpose(2, 0, 1)
        )

    task = Environment(Chase(drawn=True), symmetries=(), set_state=set_state)
    assert symprobe.verify(task, Symmetry(observations=np.rot90, actions=[1, 2, 3, 0])) is None
    assert symprobe.verify(task, Symmetry(observations=np.rot90, actions=[3, 0, 1, 2]))


def test_a_symmetry_that_fails_only_in_an_agents_own_states_is_dropped_there():
    class Pothole(gym.Wrapper):
        def step(self, action):
            inside = np.abs(self.unwrapped.state - 0.01).max() < 1e-3
            seen, reward, *rest = self.env.step(action)
            return seen, reward - inside, *rest

    env = Pothole(gym.make("CartPole-v1"))
    own = (0.01 + np.random.default_rng(0).uniform(-9e-4, 9e-4, (20, 4))).astype(np.float32)
    task = Environment(env)
    there = task.on(own)
    assert (task.group.order, there.group.order) == (2, 1)
    assert "fails in the analysed states" in there.caveats()[-1]
    with pytest.raises(SymprobeError, match="not a symmetry"):
        Mirror(env, np.negative, [1, 0], states=own).caveats()
