"""A position must fit the states."""

import re

import numpy as np
import pandas as pd
import pytest

from symprobe import SymprobeError, recording
from symprobe.settings.data import RecordingSettings
from symprobe.sources.recordings.track import follow
from symprobe.tasks.states import read_states

# An animal shuttles between the tips of a U, in pixels.
TURNS, TIMES = np.array([[250, 400], [250, 160], [490, 160], [490, 400]]), np.arange(0, 600, 0.1)


def along(shares):
    return np.column_stack([np.interp(shares, np.linspace(0, 1, 4), own) for own in TURNS.T])


PLACES = pd.DataFrame(along(np.linspace(0, 1, 31)), columns=["x", "y"])
MAZE = read_states(PLACES.assign(state=range(31)))
PATH = along(abs(TIMES / 17 % 2 - 1)) + np.random.default_rng(0).normal(0, 4, (len(TIMES), 2))


def states_along(path, **settings):
    source = recording([TIMES], path, times=TIMES)
    return follow(source, MAZE, RecordingSettings(**settings)).state


@pytest.mark.parametrize(
    ("scale", "shift"),
    [(1.04, 0), (1, [20, 0]), (1, [0, -15]), ([1, -1], [0, 560]), (3, 0)],
)
def test_a_position_that_misfits_gets_the_corners_that_fit(scale, shift):
    with pytest.raises(SymprobeError, match="fit it far better") as refusal:
        states_along(moved := PATH * scale + shift)
    corners = [float(x) for x in re.search(r"corners (.*)\. If", str(refusal.value))[1].split()]
    assert np.mean(states_along(moved, corners=corners) == states_along(PATH)) > 0.85


def test_a_position_that_fits_passes_and_the_check_can_be_declined():
    one_arm = np.where(PATH[:, :1] < 300, PATH, np.nan)
    assert set(states_along(one_arm)) <= set(range(13))
    assert len(set(states_along(PATH + 12, check_fit=False))) > 28


RUN = 200 * abs(TIMES / 17 % 2 - 1)


def on_track(run, axis, **settings):
    """A track of 20 states, each 10 long."""
    centres = 50 + np.outer(np.arange(5, 200, 10), axis)
    states = pd.DataFrame(centres, columns=["x", "y"][: len(axis)]).assign(state=range(20))
    source = recording([TIMES], 50 + np.outer(run, axis), times=TIMES)
    return follow(source, read_states(states), RecordingSettings(**settings)).state


@pytest.mark.parametrize("axis", [[1], [0, 1], [0.6, -0.8]])
@pytest.mark.parametrize(("scale", "shift"), [(1, 12), (0.85, 0), (1.15, 0), (0.7, 30)])
def test_a_straight_track_is_fitted_by_its_ends(axis, scale, shift):
    with pytest.raises(SymprobeError, match="fit it far better") as refusal:
        on_track(moved := RUN * scale + shift, axis)
    corners = [float(x) for x in re.search(r"corners (.*)\. If", str(refusal.value))[1].split()]
    assert np.mean(on_track(moved, axis, corners=corners) == RUN // 10) > 0.85


def test_an_animal_may_turn_short_of_both_ends():
    assert set(on_track(RUN.clip(14, 189), [1])) == set(range(1, 19))
