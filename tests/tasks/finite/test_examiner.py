import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import symprobe
from symprobe import SymprobeError, load_task
from symprobe.api.domains import load_domain
from symprobe.settings.probe import ProbeSettings
from symprobe.sources.agent import examine, load_agent
from symprobe.tasks.examination import Terms
from symprobe.tasks.model import Model, Responses


@pytest.mark.parametrize(("name", "reached"), [("Taxi-v4", 400), ("CliffWalking-v1", 37)])
def test_an_agent_that_is_optimal_wherever_it_can_be_has_solved_the_task(name, reached):
    task, env = load_task(name), gym.make(name).unwrapped
    met = set(np.flatnonzero(env.initial_state_distrib).tolist())
    while (
        new := {
            successor
            for s in met
            for own in env.P[s].values()
            for _, successor, _, done in own
            if not done
        }
        - met
    ):
        met |= new
    actions = task.solution.optimal.argmin(axis=1)
    actions[list(met)] = task.solution.optimal[list(met)].argmax(axis=1)
    agent = nn.Linear(task.mdp.n_states, len(task.mdp.actions), bias=False)
    agent.weight.data = torch.eye(len(task.mdp.actions))[actions].T
    findings = symprobe.probe(agent, task=name, relations=["policy"]).findings
    assert findings.optimal_share.max() == 1 and set(findings.states) == {reached} == {len(met)}


HEADER = "state,action,next_state,probability,reward\n"


def table(tmp_path, rows, header=HEADER):
    (tmp_path / "task.csv").write_text(header + rows)
    return tmp_path / "task.csv"


def test_an_agent_that_numbers_a_tables_actions_otherwise_is_told_so():
    """Either end of the corridor is a goal, and the agent's outputs are right, then left."""

    def agent(one_hot):
        return {"hidden": one_hot, "actions": (one_hot.argmax(1) < 4).astype(int)}

    def probed(right, left):
        rows = [
            (state, action, state + step, 1, state + step in (0, 7))
            for state in range(1, 7)
            for action, step in ((right, 1), (left, -1))
        ]
        columns = ["state", "action", "next_state", "probability", "reward"]
        table = pd.DataFrame(rows, columns=columns).astype({"reward": int})
        outcome = symprobe.probe(
            agent, task=symprobe.load_task(table, observations=np.eye(8), order="names")
        )
        return outcome.findings.optimal_share.max(), " ".join(outcome.notes)

    share, notes = probed("right", "left")
    assert np.isnan(share) and "Read as right, left, it acts optimally in 100%" in notes
    share, notes = probed(0, 1)
    assert share == 1 and "Read as" not in notes


COLUMNS = ["state", "action", "next_state", "probability", "reward"]


ROOMS = ["hall", "attic", "study", "den", "cellar", "porch"]


HOUSE = pd.DataFrame(
    [
        (room, action, [*ROOMS, "out"][max(at + step, 0)], 1, int(at + step == 6))
        for at, room in enumerate(ROOMS)
        for action, step in (("on", 1), ("back", -1))
    ],
    columns=COLUMNS,
)


def optimal_share(choices, task):
    def agent(one_hot):
        return {"hidden": one_hot, "actions": np.take([*choices, 0], one_hot.argmax(1))}

    examiner = load_domain(task, ProbeSettings()).examiner
    loaded = load_agent(agent, "agent", examiner, None)
    return examine(loaded, "agent", examiner, ProbeSettings()).competence["optimal_share"]


def test_an_agent_is_read_in_the_order_that_is_stated_or_that_it_shows():
    choices = [0, 0, 0, 0, 1, 1]
    for table in HOUSE, HOUSE.sort_values("action"), HOUSE.sort_values("state", kind="stable"):
        with pytest.raises(SymprobeError, match="--order table"):
            optimal_share(choices, table)
    listed = load_task(HOUSE, order="table")
    assert listed.mdp.states == [*ROOMS, "out"] and listed.mdp.actions == ["on", "back"]
    assert optimal_share(choices, listed) == pytest.approx(4 / 6)
    for by_name in load_task(HOUSE, order="names"), symprobe.TaskEnv(HOUSE):
        assert optimal_share(choices, by_name) == pytest.approx(1 / 6)
    assert optimal_share([1] * 7, HOUSE) == 1


class Counting(Model):
    """It always goes right, and its layer holds what it sees and the age of its episode."""

    remembers = True

    def respond(self, observations, context):
        layer = np.column_stack([observations.reshape(len(observations), -1), context.ages])
        return Responses({"layer": layer[context.read]}, np.full(len(context.read), 3))

    def untrained(self, seed=0):
        return None

    def actor(self):
        return lambda seen, allowed: np.full(len(seen), 3)


def test_an_agent_with_a_memory_is_led_along_real_episodes():
    task = load_task("." * 30 + "G\n", observations=np.arange(31.0), starts=["x5y0"])
    found = load_domain(task, ProbeSettings()).examiner.examine(Counting(), Terms())
    path, ages = found.observations[:, 0], found.context.ages
    assert (path[ages == 0] == 5).all() and 1_200 <= len(path) < 1_300
    moves = np.diff(path)[ages[1:] > 0]
    # A quarter of the actions are random, and one in four of those goes left.
    assert set(moves) == {-1, 0, 1} and (moves == -1).mean() == pytest.approx(1 / 16, abs=0.02)
    assert np.bincount(found.visits[0]).max() == 6 and found.competence["optimal_share"] == 1
    assert "never met" in found.notes[-1] and "x0y0" not in found.space.states
