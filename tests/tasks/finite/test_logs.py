import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe import SymprobeError, load_task
from symprobe.tasks.finite.table import transition_table

COLUMNS = ["state", "action", "next_state", "reward", "terminated", "truncated"]


class Chain(gym.Env):
    """From a door that is never entered again, along 1 to 4, to a prize in 5."""

    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state = max(1, self.state + (1 if action else -1))
        return self.state, float(self.state == 5), self.state == 5, False, {}


def played(reset, environments=1, limit=9):
    """A `reset` comes at once, as the next step, or by hand and unlogged."""
    rng, logs = np.random.default_rng(0), []
    for _ in range(environments):
        env, rows, ended = gym.wrappers.TimeLimit(Chain(), limit), [], False
        state = env.reset()[0]
        for action in rng.integers(2, size=1500):
            if ended and reset == "next":
                after, outcome = env.reset()[0], [0.0, False, False]
            else:
                after, *outcome, _ = env.step(action)
            ended = any(outcome[1:])
            start = env.reset()[0] if ended and reset != "next" else after
            rows.append([state, action, start if reset == "once" else after, *outcome])
            state = start
        logs.append(pd.DataFrame(rows, columns=COLUMNS))
    return pd.concat(logs).sort_index(kind="stable")


def with_done(log):
    return log.assign(done=log.terminated | log.truncated).drop(columns=COLUMNS[4:])


@pytest.mark.parametrize("reset", ["once", "next", "by hand"])
@pytest.mark.parametrize(
    "logged", [played, lambda how: played(how, 3), lambda how: with_done(played(how))]
)
def test_resets_are_no_steps_of_the_task(reset, logged):
    task = symprobe.load_task(logged(reset))
    assert task.mdp.deterministic and list(task.space.states) == list("01234")
    assert task.space.value == pytest.approx(0.99 ** np.arange(4, -1, -1))


@pytest.mark.parametrize("limit", [9, 1000])
@pytest.mark.parametrize("share", [1, 0.3])
def test_reset_steps_in_a_shuffled_log_are_refused_and_the_advice_works(limit, share):
    steps = played("next", limit=limit).reset_index(drop=True)
    with pytest.raises(SymprobeError, match="remove the step after each end"):
        load_task(steps.sample(frac=share, random_state=0))
    kept = steps[~(steps.terminated | steps.truncated).shift(fill_value=False)]
    task = load_task(kept.sample(frac=share, random_state=0))
    assert task.mdp.deterministic and list(task.space.states) == list("01234")


def test_shuffled_resets_are_noticed_where_episodes_only_time_out(monkeypatch):
    def step(self, action):
        self.state = (self.state + (1 if action else -1)) % 6
        return self.state, float(self.state == 3), False, False, {}

    monkeypatch.setattr(Chain, "step", step)
    with pytest.raises(SymprobeError, match="order of play"):
        load_task(played("next").sample(frac=1, random_state=0))
    for how in "once", "by hand":
        assert load_task(played(how).sample(frac=1, random_state=0)).mdp.deterministic


def test_resets_are_found_among_several_starts(monkeypatch):
    starts = iter([1, 0] * 1000)

    def reset(self, seed=None, options=None):
        self.state = next(starts)
        return self.state, {}

    monkeypatch.setattr(Chain, "reset", reset)
    for how in "once", "next":
        task = symprobe.load_task(played(how))
        assert task.mdp.deterministic and list(task.space.states) == list("01234")


def test_the_first_step_from_a_door_is_no_reset():
    task = symprobe.load_task(played("once", limit=1000))
    assert list(task.space.states) == list("01234")
    assert not any("left out" in note for note in task.notes)


def logged(task, each, seed=0):
    """`each` steps of every action in every state."""
    rng, outcomes = np.random.default_rng(seed), transition_table(load_task(task).mdp)
    counts = outcomes.groupby(["state", "action"]).probability.transform(
        lambda chances: rng.multinomial(each, chances)
    )
    steps = outcomes.loc[outcomes.index.repeat(counts.astype(int))]
    return steps.drop(columns="probability").sample(frac=1, random_state=seed)


def partition(outcome):
    return set(outcome.classes.groupby("class").state.agg(frozenset))


def test_a_log_of_a_deterministic_task_is_that_task():
    log = logged("room-small", 3)
    assert load_task(log).tolerance.exact
    assert partition(symprobe.reduce(log)) == partition(symprobe.reduce("room-small"))


def test_the_tolerance_follows_the_counts_and_reaches_probe():
    slippery = load_task("room-small", slip=0.2)
    few, many = logged(slippery, 250), logged(slippery, 4_000)
    ratio = load_task(few).tolerance.chance / load_task(many).tolerance.chance
    assert ratio == pytest.approx(4, rel=0.2)
    exact = partition(symprobe.reduce(slippery))
    assert partition(symprobe.reduce(few)) == partition(symprobe.reduce(many)) == exact
    assert len(partition(symprobe.reduce(few, tolerance=0))) == 15
    assert symprobe.discover(few).group == "C2"

    classes = slippery.reduction.classes[slippery.live]
    code = symprobe.Representation(slippery.space.states, {"quotient": np.eye(10)[classes]})
    outcome = symprobe.probe(code, task=few)
    assert outcome.findings.set_index("relation").similarity["mdp"] == pytest.approx(1)
    assert "is therefore the tolerance" in " ".join(outcome.notes)


def test_a_thin_log_says_that_it_cannot_tell():
    thin = logged(load_task("room-small", slip=0.2), 6)
    assert "the data cannot tell" in repr(symprobe.discover(thin))
    assert "Log more steps" in repr(symprobe.reduce(thin))


def test_where_a_log_breaks_off_is_not_the_end_of_an_episode():
    rows = [
        ("a", "go", "b", -1, False),
        ("b", "go", "home", 0, True),
        ("a", "stray", "c", -1, False),
    ]
    task = load_task(
        pd.DataFrame(rows, columns=["state", "action", "next_state", "reward", "done"])
    )
    assert list(task.mdp.states) == ["a", "b", "home"]


def test_a_misnamed_probability_does_not_make_a_table_a_log():
    table = transition_table(load_task("2x2", slip=0.2).mdp)
    with pytest.raises(SymprobeError, match="'prob' but no 'probability'"):
        load_task(table.rename(columns={"probability": "prob"}))


def log(limit=6, dying=0.0):
    """Random play in a row of 9 cells, with the goal in the middle."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(400):
        state = rng.choice([0, 1, 2, 3, 5, 6, 7, 8])
        for age in range(1, limit + 1):
            after = np.clip(state + (action := rng.choice([-1, 1])), 0, 8)
            ends = after == 4 or rng.random() < dying
            rows.append((state, action, after, int(after == 4), ends, age == limit))
            state = after
            if ends:
                break
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.assign(done=frame.terminated | frame.truncated)


LOG = log()


OLD = LOG.drop(columns=["terminated", "truncated"])


@pytest.mark.parametrize(
    "steps",
    [
        OLD,
        OLD.iloc[2:-1],
        LOG.sample(frac=1, random_state=0),
        LOG.drop(columns="done"),
        LOG.drop(columns="terminated").sample(frac=1, random_state=0),
    ],
)
def test_a_time_limit_is_no_part_of_a_logged_task(steps):
    task = load_task(steps)
    assert task.mdp.n_states == 9 and len(set(task.reduction.classes)) == 5
    assert np.allclose(task.solution.values[task.live], 0.99 ** np.array([3, 2, 1, 0, 0, 1, 2, 3]))


def test_ends_that_may_be_time_outs_are_asked_about():
    by_chance = log(limit=1000, dying=0.1)
    for steps in OLD.sample(frac=1, random_state=0), by_chance[OLD.columns]:
        with pytest.raises(SymprobeError, match=r"time limit.*'truncated'.*'terminated'"):
            load_task(steps)
    assert load_task(by_chance).solution.values[0] == pytest.approx(0.9**3 * 0.99**3, abs=0.07)
