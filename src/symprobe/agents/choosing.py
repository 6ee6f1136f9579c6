"""Choosing among actions. These loops are compiled, because NumPy is slow along a short axis.

`mask` is all states × actions, and is added to preferences. `draws` are uniform on [0, 1).
"""

from symprobe.agents.fast.kernels import compiled
from symprobe.support.arrays import Floats, Ints


@compiled
def find_best(preferences: Floats, states: Ints, mask: Floats, best: Floats, action: Ints) -> None:
    """For each of the states, which has a row of `preferences`: its highest, and which that is."""
    for row in range(len(states)):
        state = states[row]
        highest, chosen = preferences[row, 0] + mask[state, 0], 0
        for other in range(1, preferences.shape[1]):
            value = preferences[row, other] + mask[state, other]
            if value > highest:
                highest, chosen = value, other
        best[row], action[row] = highest, chosen


@compiled
def draw(cumulative: Floats, states: Ints, share: float, draws: Floats, action: Ints) -> None:
    """Replace each `action`, with the probability `share`, by one of a policy.

    `cumulative` is all states × actions: the policy's probabilities, summed up to each action.
    """
    last = cumulative.shape[1] - 1
    for row in range(len(states)):
        state = states[row]
        drawn, passed = draws[row] * (share * cumulative[state, last] + (1 - share)), 0
        for other in range(last):
            kept = (1 - share) * (action[row] <= other)
            passed += share * cumulative[state, other] + kept <= drawn
        action[row] = passed
