"""Mirrors that come from an environment's model."""

import gymnasium as gym
import numpy as np
import pytest

import symprobe

pytest.importorskip("mujoco")
MIRROR = "negate 2, 3, 6, 7; swap 0 ↔ −1, 4 ↔ 5"
WALL = '<geom type="plane" size="0 0 1" pos="0 .45 0" zaxis="0 -1 0"/>'


def by_hand(signs):
    return symprobe.Symmetry(
        observations=lambda s: s[[1, 0, 2, 3, 5, 4, 6, 7]] * signs, actions=np.flip
    )


def test_a_plain_environment_gets_its_mirror_with_command_last_action_and_clock(rover):
    found = symprobe.discover(rover())
    assert found.tests[["states", "actions", "holds"]].iloc[0].tolist() == [
        MIRROR,
        "swap 0 ↔ 1",
        "exactly",
    ]
    assert found.group == "C2" and "[6, 7] are a clock" in repr(found) and found.asymmetries.empty


def test_a_stack_of_frames_is_mirrored_frame_by_frame(rover):
    (mirror,) = symprobe.discover(gym.wrappers.FrameStackObservation(rover(), 3)).generators
    frames = np.arange(24.0).reshape(3, 8)
    one = by_hand([-1, -1, -1, -1, 1, 1, -1, -1])
    assert np.array_equal(mirror.observations(frames), one.map_observations(frames))


def test_given_maps_are_tested_on_twins_with_either_clock(rover):
    for clock in 1, -1:
        assert symprobe.verify(rover(), by_hand([-1, -1, -1, -1, 1, 1, clock, clock])) is None
    forgotten = symprobe.verify(rover(), by_hand([-1, -1, -1, 1, 1, 1, -1, -1]))
    assert "coordinate 3" in str(forgotten)


@pytest.mark.parametrize(
    ("options", "holds", "cause"),
    [
        ({"damping": 0.104}, "approximately", "the damping of left and right, by 3.85%"),
        ({"gain": 0.99}, "approximately", "in the controller, the task or the world"),
        ({"damping": 0.3}, "no", "the damping of left and right, by 66.7%"),
        ({"turns": (0.5, 1)}, "no", "the reward differs most"),
        ({"world": WALL}, "no", "in the controller, the task or the world"),
    ],
)
def test_a_flawed_mirror_is_reported_with_its_cause(rover, options, holds, cause):
    found = symprobe.discover(rover(**options))
    assert found.tests.holds[0] == holds and cause in repr(found)
    assert len(found.generators) == (holds != "no")


def test_humanoid_nearly_has_its_mirror_and_says_why_not_exactly(command, tmp_path):
    printed = command("discover", "Humanoid-v5", "--out", "a")
    assert "nearly symmetric" in printed and "spring of right_knee and left_knee" in printed
    assert "armature of right_hip_y and left_hip_y, by 20%" in printed
    assert "negate 1, 2; swap 3 ↔ 7, 4 ↔ 8, 5 ↔ 9, 6 ↔ 10, 11 ↔ −14, 12 ↔ −15, 13 ↔ 16" in printed
    assert "Where the sides differ" in (tmp_path / "a" / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "observation"),
    [
        ("Reacher-v5", "negate 2, 3, 5, 6, 7, 9"),
        ("Walker2d-v5", "swap 2 ↔ 5, 3 ↔ 6, 4 ↔ 7, 11 ↔ 14, 12 ↔ 15, 13 ↔ 16"),
        ("Hopper-v5", None),
    ],
)
def test_planar_bodies(name, observation):
    found = [str(own.observations) for own in symprobe.discover(name).generators]
    assert found == [observation] * bool(observation)


def test_an_ant_that_is_not_paid_to_run_has_the_symmetries_of_a_square():
    ant = gym.make("Ant-v5", forward_reward_weight=0, include_cfrc_ext_in_observation=False)
    assert symprobe.discover(ant).group == "D4"
