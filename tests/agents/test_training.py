from pathlib import Path

import numpy as np
import pytest
import torch

from symprobe import SymprobeError, load_task, tree_task
from symprobe.agents import training
from symprobe.agents.objectives import ClassSpread
from symprobe.agents.tabulated import Lookup
from symprobe.agents.training import TaskTrainer, learner_class
from symprobe.settings.training import LEARNERS, AnyTraining
from symprobe.sources.run import SavedAgent
from symprobe.support.files import read_arrays
from symprobe.tasks.finite.builtin import BUILT_INS

MAZE = load_task("G#.\n.#.\n...", discount=0.9)


def trained(folder, algorithm, task=MAZE, seed=0, **changes):
    agent = AnyTraining(budget=0.06, checkpoints=2).agent(algorithm, seed, **changes)
    TaskTrainer(task, agent, folder).run()
    return SavedAgent(folder)


def final_weights(saved):
    return read_arrays(training.weights_file(saved.folder, saved.checkpoints[-1]))[0]


def same(one, other):
    return all(np.array_equal(one[name], other[name]) for name in one)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_every_learner_learns_a_small_maze(algorithm, tmp_path):
    saved = trained(tmp_path, algorithm, budget=0.15 if algorithm == "sac" else 0.06)
    shares = saved.training().optimal_share
    assert shares.iloc[0] < shares.iloc[-1] == 1
    # SARSA learns the values of its exploring policy, and the predictor learns none.
    if algorithm not in ("sarsa", "predictor"):
        assert saved.final["values"][MAZE.live] == pytest.approx(
            MAZE.solution.values[MAZE.live], abs=0.1
        )


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_only_offered_actions_are_taken_and_shaping_keeps_the_optimum(algorithm, tmp_path):
    saved = trained(tmp_path, algorithm, tree_task(3, discount=0.9), shaping=True)
    assert saved.training().optimal_share.iloc[-1] == 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_divergence_is_reported(algorithm, tmp_path):
    with pytest.raises(SymprobeError, match="diverged"):
        trained(tmp_path, algorithm, budget=0.01, **{algorithm: {"learning_rate": 1e20}})


def test_values_bootstrap_through_time_outs(tmp_path):
    """A reward of 1 for ever is worth 1 / (1 − γ), even if every episode is cut after one step."""
    endless = load_task((np.array([[[0.0, 1]], [[1, 0]]]), np.ones((2, 1))), discount=0.5)
    for algorithm in "dqn", "ppo", "sarsa":
        saved = trained(tmp_path / algorithm, algorithm, endless, time_limit=1)
        assert saved.final["values"] == pytest.approx([2, 2], abs=0.05)


@pytest.mark.parametrize("algorithm", ["dqn", "ppo-separate", "successor", "predictor"])
def test_an_interrupted_run_ends_with_the_same_weights(algorithm, tmp_path, monkeypatch):
    task = load_task("room-small", slip=0.2)
    whole = trained(tmp_path / "whole", algorithm, task, budget=0.006)
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)

    def interrupt(done, total):
        if done > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        TaskTrainer(task, whole.agent, tmp_path / "cut").run(interrupt)
    assert Path(tmp_path, "cut", training.RESUME).exists()
    resumed = trained(tmp_path / "cut", algorithm, task, budget=0.006)
    assert same(final_weights(whole), final_weights(resumed))
    assert whole.training().equals(resumed.training())
    assert not same(
        final_weights(whole),
        final_weights(trained(tmp_path / "other", algorithm, task, 1, budget=0.006)),
    )


def test_the_symmetry_loss_pulls_equivalent_states_together(tmp_path):
    task, spreads = load_task("room-small"), []
    for weight in 0.0, 1.0:
        saved = trained(
            tmp_path / str(weight), "ppo", task, budget=0.02, symmetry_loss={"weight": weight}
        )
        *_, last = saved.representations()
        measure = ClassSpread(np.arange(len(task.live)), task.space.relations["mdp"])
        spreads.append(measure(torch.from_numpy(last.layers["fc1"])).item())
    assert spreads[1] < spreads[0] / 3


def test_transfer_carries_the_encoder_into_both_networks_and_renews_the_heads(tmp_path):
    source = final_weights(trained(tmp_path, "dqn", budget=0.002))
    trainer = TaskTrainer(MAZE, AnyTraining().agent("dqn", 1), tmp_path / "target")
    trainer.start_from(source)
    state = trainer.learner.state()
    for name, weight in source.items():
        assert np.array_equal(state[name], weight) == ("head" not in name)
        assert np.allclose(state[f"target/{name}"], state[name])


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("few", [False, True], ids=["all states", "a few states"])
def test_the_path_for_other_devices_computes_the_same_losses(algorithm, few):
    agent = AnyTraining().agent(algorithm, 0)
    fast, plain = (learner_class(agent)(MAZE, agent, device) for device in ("cpu", "cpu:0"))
    assert type(fast.tables[""]) is not type(plain.tables[""])
    if few:  # as in a task with far more states than a batch has
        for lookup in (part for part in vars(fast).values() if isinstance(part, Lookup)):
            lookup._few = np.inf
    before = plain.values()
    for learner in fast, plain:
        learner.learn(1e-4)
    assert np.allclose(fast.values(), plain.values(), atol=1e-3)
    assert np.linalg.norm(fast.values() - plain.values()) <= 0.1 * np.linalg.norm(
        plain.values() - before
    )


@pytest.mark.parametrize("name", [*BUILT_INS, "Taxi-v4", "CliffWalking-v1"])
def test_every_kind_of_task_can_be_trained_on(name, tmp_path):
    task = load_task(name)
    saved = trained(tmp_path, "dqn", task, budget=0.001, shaping=True)
    assert (task.mdp.choice_table[task.live, saved.final["actions"][task.live]] >= 0).all()
    assert np.isfinite(saved.final["values"][task.live]).all()


@pytest.mark.parametrize("budget", [{"budget": 1e-6}, {"cpu_minutes": 1e-9}])
def test_no_budget_ends_before_the_weights_have_moved(budget, tmp_path):
    saved = trained(tmp_path, "dqn", dqn={"steps": 100, "warm_up": 2_000}, **budget)
    untrained = read_arrays(training.weights_file(tmp_path, 0))[0]
    assert saved.training().updates.tolist() == [0, 1]
    assert not same(untrained, final_weights(saved))
