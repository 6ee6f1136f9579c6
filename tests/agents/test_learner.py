"""Options that change what a learner outputs, and those that follow the paper's authors."""

import numpy as np
import pytest

import symprobe
from symprobe import load_task
from symprobe.agents import training
from symprobe.agents.training import TaskTrainer, competence, learner_class
from symprobe.report.training import competence as sentences
from symprobe.report.training import task_map
from symprobe.settings.training import LEARNERS, AnyTraining
from symprobe.sources.run import SavedAgent
from symprobe.studies.labyrinth.recipe import plans
from symprobe.studies.registry import study_settings

# With γ = ½ the two states are worth 1 and ½. The actions are up, down, left and right.
CORRIDOR = load_task("G.S\n", discount=0.5)
EXACT = np.array([[0.5, 0.5, 1, 0.25], [0.25, 0.25, 0.5, 0.25]])
FOURFOLD_GAPS = np.array([[-1, -1, 1, -2], [-0.5, -0.5, 0.5, -0.5]])
LEFT, RIGHT = 2, 3


def agent(algorithm, own=None, seed=0, **shared):
    lean = {"updates": 500, "environments": 64, "learning_rate": 3e-3}
    changes = {LEARNERS[algorithm].group: lean | (own or {}), **shared}
    return AnyTraining(checkpoints=1).agent(algorithm, seed, **changes)


def trained(folder, settings, task=CORRIDOR):
    TaskTrainer(task, settings, folder).run()
    return SavedAgent(folder, task)


def last_layers(saved):
    return next(saved.representations(saved.checkpoints[-1:])).layers


@pytest.mark.parametrize(
    ("algorithm", "head"), [("dqn", "q"), ("successor", "q"), ("sac", "critic.q1")]
)
def test_advantage_learning_widens_the_gaps_and_keeps_the_values(algorithm, head, tmp_path):
    saved = trained(tmp_path, agent(algorithm, {"advantage_learning": 0.75, "target_rate": 0.5}))
    assert last_layers(saved)[head] == pytest.approx(FOURFOLD_GAPS, abs=0.05)
    assert saved.final["values"][1:] == pytest.approx([1, 0.5], abs=0.02)


def test_sarsas_wider_gaps_do_not_make_exploring_dearer(tmp_path):
    own = {"advantage_learning": 0.75, "epsilon": 1.0, "n": 1}
    q = last_layers(trained(tmp_path, agent("sarsa", own)))["q"]
    # The random walk has the values 10/29 and 2/29: 4a = 1 + a + b/2, and 4b = 3b/2 + a/2.
    walk = np.array([[5, 5, 29, 1], [1, 1, 5, 1]]) / 29
    best = walk.max(axis=1, keepdims=True)
    # The gaps are four times as wide, and so is their noise: seeds miss by 0.07 to 0.15.
    assert q == pytest.approx(best - 4 * (best - walk), abs=0.2)


@pytest.mark.parametrize(
    ("algorithm", "head", "expected"), [("dqn", "q", EXACT), ("ppo", "critic", [[1], [0.5]])]
)
def test_scaled_rewards_scale_the_outputs_alone(algorithm, head, expected, tmp_path):
    saved = trained(tmp_path, agent(algorithm, {"reward_scale": 20}))
    assert last_layers(saved)[head] == pytest.approx(20 * np.array(expected), abs=0.6)
    assert saved.final["values"][1:] == pytest.approx([1, 0.5], abs=0.03)
    assert saved.training()["return"].iloc[-1] == pytest.approx(1)


def test_a_terminal_time_out_is_worth_its_reward_alone(tmp_path):
    endless = load_task((np.array([[[0.0, 1]], [[1, 0]]]), np.ones((2, 1))), discount=0.5)
    settings = agent("ppo", {"terminal_time_outs": True, "updates": 150}, time_limit=1)
    assert trained(tmp_path, settings, endless).final["values"] == pytest.approx([1, 1], abs=0.05)


def test_a_kl_stop_ends_the_round_or_only_its_epoch():
    def updates(kl_ends):
        settings = agent("ppo", {"kl_ends": kl_ends, "batch_size": 8, "target_kl": 1e-3})
        learner = learner_class(settings)(load_task("room-small"), settings)
        learner.learn(1e-3)
        return learner.updates

    assert 0 < updates("round") < updates("epoch") < 5 * 64 * 32 / 8


def test_noise_falls_on_the_last_reward_only():
    settings = agent("dqn", {"environments": 4000, "reward_scale": 10}, reward_noise=0.1)
    steps = learner_class(settings)(CORRIDOR, settings).step(lambda s: np.full(len(s), LEFT))
    last = steps.reward[steps.terminal]
    assert (last.mean(), last.std()) == pytest.approx((10, 1), abs=0.1)
    assert len(last) < 4000 and not steps.reward[~steps.terminal].any()


def test_success_from_the_start_ignores_the_states_off_its_path():
    task = load_task("G.S.\n")
    assert competence(task, np.array([0, LEFT, LEFT, RIGHT]), 2) == {
        "optimal_share": 2 / 3,
        "start_success": 1,
    }
    assert competence(task, np.full(4, LEFT), 1) == {"optimal_share": 1, "start_success": 0}
    slippery = load_task("GS\n", slip=0.5)
    assert competence(slippery, np.full(2, LEFT), 2)["start_success"] == 0.75
    assert "start_success" not in competence(load_task("G.\n"), np.full(2, LEFT), 2)


def test_training_gives_up_on_constant_layers_only_also_when_resumed(tmp_path, monkeypatch):
    settings = agent("dqn", {"updates": 60}, give_up_after=20)
    assert trained(tmp_path / "alive", settings).training().updates.iloc[-1] == 60
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    trainer = TaskTrainer(CORRIDOR, settings, tmp_path / "dead")

    def kill_and_interrupt(done, total):
        if trainer.learner.updates == 10:
            trainer.learner.weights()["fc1.bias"].fill_(-99)
        if trainer.learner.updates == 15:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.run(kill_and_interrupt)
    curve = trained(tmp_path / "dead", settings).training()
    assert curve.iloc[-1][["updates", "live_units", "gave_up"]].tolist() == [30, 0, True]
    assert "was ended after 1,920 steps" in " ".join(sentences(curve))


def test_agents_share_untrained_copies_that_are_their_own_starting_points(tmp_path):
    one, other = (
        trained(tmp_path / str(seed), agent("ppo-separate", {"updates": 2}, seed))
        for seed in (0, 1)
    )
    (_, last), (start, other_last) = one.representations(), other.representations()
    assert start.fresh is None and last.fresh == other_last.fresh
    assert last.outputs == ("actor", "critic.value")
    for name in last.layers:
        assert np.array_equal(last.fresh(1)[name], start.layers[name])
        assert not np.array_equal(last.fresh(0)[name], start.layers[name])


def test_the_paper_preset_gives_ppo_the_authors_smaller_maze():
    def mazes(**changes):
        settings = study_settings("labyrinth", {"preset": "paper", "seeds": 1, **changes})
        return [(plan.task.floor.shape, plan.task.mdp.n_states) for plan in plans(settings)]

    assert mazes() == [((45, 45), 393), ((37, 37), 390)]
    assert mazes(task="room") == [((15, 15), 225)] * 2


def test_the_report_draws_each_learner_in_its_own_maze(tmp_path):
    tiny = {"seeds": 1, "budget": 1e-3, "checkpoints": 1, "analysis": {"max_states": 60}}
    outcome = symprobe.study("labyrinth", tmp_path, ppo_crop=4, **tiny)
    assert [len(task_map(outcome.arrays, name).place) for name in ("dqn", "ppo")] == [393, 390]
    assert "It does for dqn (labyrinth) in 0 of 1" in sentences(outcome.training)[-1]


def test_another_learners_options_are_named_as_unused(tmp_path):
    options = {"dqn": {"advantage_learning": 0.9}, "ppo": {"updates": 2}, "checkpoints": 1}
    (note,) = (
        note
        for note in symprobe.train("ppo", "room-small", tmp_path / "run", **options).notes
        if "no effect" in note
    )
    assert "dqn.advantage_learning" in note and "ppo.updates" not in note


def test_exploration_mixes_the_greedy_action_with_those_on_offer():
    task, settings = symprobe.tree_task(3), agent("dqn")
    learner = learner_class(settings)(task, settings)
    for state in task.live:
        states, offered = np.full(20_000, state), task.mdp.choice_table[state] >= 0
        best = np.where(offered, learner.preferences()[state], -np.inf).argmax()
        expected = 0.2 * offered / offered.sum() + 0.8 * (np.arange(len(offered)) == best)
        shares = np.bincount(learner.epsilon_greedy(0.2)(states), minlength=len(offered)) / 20_000
        assert shares == pytest.approx(expected, abs=0.01) and not shares[~offered].any()
