"""A finite task estimated from logged steps, with a tolerance that follows their counts.

Time limits and automatic resets leave steps in a log that are no part of the task. They go first.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from symprobe.mdp.quotient import Tolerance
from symprobe.support.arrays import Bools, Floats, Ints
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.groups import combined
from symprobe.support.remarks import Remark
from symprobe.tasks.finite.task import Task, Transitions, episodic_task

CONFIDENCE, RESAMPLES = 0.995, 400
MAX_TOLERANCE = 0.25  # beyond it, moves to different places could pass for the same
SURELY_TRIED = 10  # visits to a state per action, after which an untried one is not on offer
MAX_ENVIRONMENTS = 64  # whose steps take turns in a log
CHAINED = 0.9  # of the ends; the others may be where logs were joined
DEPENDENCE = 0.1  # by which a shared state and action raise the chance of a shared next state
MIN_LONGEST = 3  # episodes of the greatest length, which suggest a time limit


def estimated_task(
    name: str,
    states: Sequence[str],
    actions: Sequence[str],
    steps: Transitions,
    discount: float,
    *,
    ends_marked: bool,
) -> Task:
    """Probabilities are frequencies, and rewards are means.

    Args:
        ends_marked: Whether `done` was logged. Else a state that is never left is terminal.
    """
    notes = []
    if ends_marked and (cut := _cut_off(steps, len(states))).any():
        if cut.all():
            raise SymprobeError(f"No episode of {name} ends or returns to an earlier state.")
        notes.append(f"{cut.sum():,} steps lead to where the log breaks off, and are left out.")
        steps = steps.take(~cut)
    used = np.union1d(steps.state, steps.successor)
    # Not `return_inverse`, which NumPy 1 flattens.
    index = np.searchsorted(used, [steps.state, steps.successor])
    states = [states[state] for state in used]
    steps = steps._replace(state=index[0], successor=index[1])

    pair = steps.state.astype(np.int64) * len(actions) + steps.action
    pairs, choice, tries = np.unique(pair, return_inverse=True, return_counts=True)
    key = (choice * len(states) + steps.successor) * 2 + steps.done
    _, row, outcome, counts = np.unique(key, True, True, True)
    outcomes = steps.take(row)._replace(
        probability=counts / tries[choice[row]], reward=_means(outcome, steps.reward)
    )
    task = episodic_task(name, states, actions, outcomes, discount)
    chance, reward = _chance_error(choice[row], counts), _reward_error(choice, steps.reward)
    notes.append(
        f"The task was estimated from {len(choice):,} logged steps, with {tries.min():,} to "
        f"{tries.max():,} for each state and action."
    )

    gaps = []
    visits = np.bincount(steps.state, minlength=len(states))
    lacking = np.bincount(pairs // len(actions), minlength=len(states)) < len(actions)
    if len(thin := np.flatnonzero(lacking & (visits > 0) & (visits < SURELY_TRIED * len(actions)))):
        gaps.append(
            f"{len(thin):,} states were visited too rarely to show whether they offer the actions "
            f"that were never tried there: {listing(np.array(states)[thin])}. "
            "They are taken not to, so log more steps there."
        )
    tolerance = Tolerance(chance, reward, estimated=True)
    if chance > MAX_TOLERANCE:
        state, action = divmod(int(pairs[tries.argmin()]), len(actions))
        gaps.append(
            f"Its probabilities may be off by {chance:.2g}, so only states with the very same "
            f"estimates count as equivalent. Log more steps, most of all of {actions[action]!r} in "
            f"{states[state]!r}, or choose a --tolerance."
        )
        tolerance = Tolerance(estimated=True)
    elif not tolerance.exact:
        notes.append(
            f"These counts cannot tell apart probabilities within {chance:.2g}, or rewards within "
            f"{reward:.2g}, which is therefore the tolerance."
        )
    return replace(
        task, tolerance=tolerance, notes=(*map(Remark, notes), *gaps), incomplete=bool(gaps)
    )


def _cut_off(steps: Transitions, states: int) -> Bools:
    """The steps after which the episode goes on, but of which the log does not say how."""
    cut = np.zeros(len(steps.state), bool)
    terminal = np.bincount(steps.successor[steps.done], minlength=states) > 0
    while True:
        known = terminal | (np.bincount(steps.state[~cut], minlength=states) > 0)
        if not (more := ~cut & ~known[steps.successor]).any():
            return cut
        cut |= more


def _means(group: Ints, values: Floats) -> Floats:
    """Exactly the value, where all of a group's are the same."""
    any_one = np.zeros(group.max() + 1)
    any_one[group] = values
    return np.asarray(any_one + np.bincount(group, values - any_one[group]) / np.bincount(group))


def _chance_error(choice: Ints, counts: Ints) -> float:
    """How far apart in total variation two logs like this would be, in their worst choice."""
    varies = np.bincount(choice)[choice] > 1
    if not varies.any():
        return 0.0
    rng, choice, counts = np.random.default_rng(0), choice[varies], counts[varies]

    def resampled() -> Floats:
        weights = rng.gamma(counts)  # the Bayesian bootstrap (Rubin 1981)
        return np.asarray(weights / np.bincount(choice, weights)[choice])

    worst = [
        np.bincount(choice, np.abs(resampled() - resampled())).max() / 2 for _ in range(RESAMPLES)
    ]
    return float(np.quantile(worst, CONFIDENCE))


def _reward_error(choice: Ints, rewards: Floats) -> float:
    """Likewise, for mean rewards."""
    tries = np.bincount(choice)
    variance = np.bincount(choice, (rewards - _means(choice, rewards)[choice]) ** 2)
    errors = np.sqrt(2 * variance / np.maximum(tries - 1, 1) / tries)
    if not errors.any():
        return 0.0
    return float(
        errors.max() * -NormalDist().inv_cdf((1 - CONFIDENCE) / 2 / np.count_nonzero(errors))
    )


def own_steps(
    name: str, steps: Transitions, timed_out: Bools | None, *, done_is_exact: bool
) -> tuple[Transitions, list[str]]:
    """The steps of the task itself, and notes on the others.

    Args:
        timed_out: The steps that a column marks so. `done` is clear of them.
        done_is_exact: Whether `done` is set at every end of the task's own, and at no other.
    """
    notes = []
    ends = steps.done if timed_out is None else steps.done | timed_out
    if not _stride(steps, ends) and _hides_resets(steps, ends):
        raise SymprobeError(
            f"{name} goes on from where its episodes end, as if it held the steps that a vector "
            "environment spends on a reset. They cannot be found unless the rows are in the order "
            "of play. Sort the rows by environment and time, or remove the step after each end."
        )
    if (resets := _reset_steps(steps, ends)).any():
        notes.append(f"{resets.sum():,} steps only reset the environment, and are left out.")
        steps, timed_out = steps.take(~resets), None if timed_out is None else timed_out[~resets]
    if timed_out is None and not done_is_exact:
        timed_out, limit = _time_outs(name, steps)
        steps = steps._replace(done=steps.done & ~timed_out)
        if timed_out.any():
            count = timed_out.sum()
            notes.append(f"{count:,} episodes were cut short by a time limit of {limit} steps.")
    elif not done_is_exact:  # a time-out may have been an end as well
        move = combined(steps.state, steps.action, steps.successor)
        is_end = np.bincount(move, steps.done)[move] > np.bincount(move)[move] / 2
        steps = steps._replace(done=steps.done | is_end)
    if timed_out is not None and _lead_astray(steps, timed_out & ~steps.done).any():
        notes.append(
            f"{timed_out.sum():,} steps at a time limit are left out. Some lead where no other "
            "does, as if their next state were the start of the next episode."
        )
        steps = steps.take(~timed_out)
    return steps, [*map(Remark, notes)]


def _ever(group: Ints, marked: Bools) -> Bools:
    return np.asarray(np.bincount(group, marked)[group] > 0)


def _stride(steps: Transitions, ends: Bools) -> int:
    """How many rows down an episode goes on, or 0 if the rows are not in the order of play."""
    for stride in range(1, min(MAX_ENVIRONMENTS + 1, len(ends))):
        goes_on = (steps.successor[:-stride] == steps.state[stride:])[~ends[:-stride]]
        if goes_on.sum() >= CHAINED * len(goes_on):
            return stride
    return 0


def _after_ends(steps: Transitions, ends: Bools) -> Ints:
    """The same environment's next rows, if the log goes on from where its episodes end."""
    stride = _stride(steps, ends)
    last = np.flatnonzero(ends[:-stride])
    last_of_chain = last[steps.successor[last] == steps.state[last + stride]]
    return last_of_chain + stride if len(last_of_chain) > CHAINED * len(last) else last[:0]


def _hides_resets(steps: Transitions, ends: Bools) -> bool:
    """The signs of reset steps that need no order. Such a step neither pays nor ends."""
    size = max(steps.state.max(), steps.successor.max()) + 1
    quiet = (steps.reward == 0) & ~ends
    left, entered, ended, left_quietly = (
        np.bincount(states, minlength=size)
        for states in (steps.state, steps.successor, steps.successor[ends], steps.state[quiet])
    )
    # A state that is entered only at an end is left again, for somewhere that no action decides.
    spent = (ended > 0) & (ended == entered) & (left_quietly == left)
    if _is_blind(steps.take(spent[steps.state] & (steps.successor != steps.state))):
        return True
    # Or time-outs lead where other steps do, and yet every state is left as often as entered.
    timed_out, slack = ends & ~steps.done, (1 - CHAINED) * ends.sum()
    return bool(
        timed_out.any()
        and _lead_astray(steps, timed_out).sum() < (1 - CHAINED) * timed_out.sum()
        and (ended - left_quietly).clip(0).sum() < slack
        and (entered - left).clip(0).sum() < min(slack, MAX_ENVIRONMENTS + 1)
    )


def _reset_steps(steps: Transitions, ends: Bools) -> Bools:
    """Gymnasium's vector environments spend the step after an end on the reset."""
    resets = np.zeros(len(ends), bool)
    after = _after_ends(steps, ends)
    if not len(after) or steps.reward[after].any() or ends[after].any():
        return resets
    # Where the reset comes at once, those steps are real. They then begin where the log does,
    # and where they lead depends on their state and action.
    own, first = steps.take(after), steps.state[0]
    is_start = first in own.state and (
        (own.state == first).all() or first not in steps.successor[~ends]
    )
    resets[after] = first in own.successor and _is_blind(own) and not is_start
    return resets


def _is_blind(steps: Transitions) -> bool:
    """Whether steps with one state and action agree in their next state no more than any do."""
    choice = combined(steps.state, steps.action)
    agreement = _pairs(combined(choice, steps.successor)) / max(_pairs(choice), 1)
    by_chance = _pairs(steps.successor) / max(_pairs(np.zeros_like(choice)), 1)
    return _pairs(choice) > 0 and agreement < by_chance + DEPENDENCE


def _pairs(group: Ints) -> int:
    counts = np.bincount(group)
    return int((counts * (counts - 1)).sum())


def _time_outs(name: str, steps: Transitions) -> tuple[Bools, int]:
    """Where a time limit set `done`, and the limit. The sign is a step that only sometimes ends."""
    row = np.arange(len(steps.done))
    begins = np.append(True, steps.done[:-1] | (steps.successor[:-1] != steps.state[1:]))
    age = row + 1 - np.maximum.accumulate(row * begins)
    is_last, is_whole = age == age.max(), age <= row  # a log may begin within an episode
    move = combined(steps.state, steps.action, steps.successor)
    doubtful = steps.done & _ever(move, ~steps.done)
    ends_early = steps.done & ~is_last & is_whole
    if is_last.sum() >= MIN_LONGEST and len(_after_ends(steps, steps.done)):
        # The state after an end is the next start, which says nothing about the step.
        move = combined(steps.state, steps.action)
        doubtful |= steps.done & _ever(move, ~steps.done) & ~_ever(move, ends_early)
    if not doubtful.any():
        return doubtful, 0
    timed_out = steps.done & is_last & ~_ever(move, ends_early)
    if (doubtful & ~timed_out & is_whole).any() or not steps.done[is_last].all():
        raise SymprobeError(
            f"In {name}, the same step sometimes ends the episode and sometimes not, as under a "
            "time limit, which is no part of a task. Mark those steps in a column 'truncated'. If "
            "episodes really end by chance, rename 'done' to 'terminated'."
        )
    return timed_out | doubtful, int(age.max())


def _lead_astray(steps: Transitions, timed_out: Bools) -> Bools:
    """Stable-Baselines3's vector environments return the next start in place of the last state."""
    choice = combined(steps.state, steps.action)
    return ~_ever(combined(choice, steps.successor), ~timed_out) & _ever(choice, ~timed_out)
