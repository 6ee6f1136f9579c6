"""Each study end to end, at a size that checks the plumbing and nothing about the science."""

from pathlib import Path

import pandas as pd
import pytest
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

import symprobe
from symprobe import SymprobeError

CONTRACT = (
    "source task condition replicate step layer relation measure similarity baseline effect low "
    "high p p_adjusted verdict controls"
)


def study(name, folder, **changes):
    outcome = symprobe.study(name, folder, **changes)
    assert list(pd.read_csv(folder / "findings.csv"))[:17] == CONTRACT.split()
    assert list(pd.read_csv(folder / "training.csv"))[:7] == [
        *CONTRACT.split()[:5],
        "return",
        "optimal_share",
    ]
    assert repr(symprobe.Outcome.read(folder)) == repr(outcome)
    return outcome, (folder / "report.html").read_text()


def test_labyrinth_with_its_robustness_section(tmp_path):
    outcome, report = study(
        "labyrinth",
        tmp_path,
        task="labyrinth-small",
        seeds=1,
        budget=0.003,
        checkpoints=2,
        robustness=True,
    )
    assert outcome.findings.condition.nunique() == 5 and set(outcome.findings.task) == {
        "labyrinth-small",
        "room",
    }
    assert set(outcome.findings.stage) == {"untrained", "training", "trained"}
    for words in (
        "not solved the task",
        "Robustness",
        "Emergence",
        "by depth",
        "view.agent_pixel",
    ):
        assert words in report
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".svg", ".pdf"}


def test_the_paper_preset_runs_with_a_short_budget(tmp_path):
    short = {"dqn": {"warm_up": 20}, "ppo": {"rollout": 64}, "budget": 1e-5, "time_limit": 30}
    outcome, _ = study(
        "labyrinth",
        tmp_path,
        preset="paper",
        task="labyrinth-small",
        seeds=1,
        checkpoints=1,
        **short,
    )
    assert outcome.findings.query("layer == 'input'").units.min() == 88
    assert {"actor_fc", "critic_fc"} < set(outcome.findings.layer)
    assert outcome.training.groupby("source").updates.max().min() > 0


def test_objective(tmp_path):
    outcome, report = study("objective", tmp_path, task="room-small", seeds=1, budget=0.002)
    assert len(outcome.training.groupby(["source", "condition"])) == 13
    assert "Learners against relations" in report


def test_causal(tmp_path):
    budgets = {"budget": 0.002, "dqn_transfer_updates": 2, "ppo_transfer_updates": 2}
    outcome, _ = study("causal", tmp_path, seeds=2, **budgets)
    kept = outcome.transfer.groupby("task", sort=False).symmetry_kept.first()
    assert kept.iloc[:2].tolist() == [1, 1] and kept.iloc[2:].max() < 0.6
    assert len(outcome.transfer) == 4 * 6 and set(outcome.transfer.seeds) == {2}


def test_the_quotient_is_learned_sooner(tmp_path):
    speed = study("quotient", tmp_path, seeds=10)[0].speed.set_index("condition")
    assert speed.solved["quotient"] == 10
    assert speed.high["quotient"] < speed.low["base"]


def test_cartpole(tmp_path):
    outcome, report = study("cartpole", tmp_path, seeds=1, steps=300, check_every=128, states=20)
    assert set(outcome.pairs.pairs) == {"all", "mirror", "same action", "different action"}
    assert {"fc2", "actor.fc2", "critic.fc2"} < set(outcome.findings.layer)
    assert "solves CartPole in 0 of 1 seeds" in report and "equivariance" in report


def test_pong_trained_on_the_spot(tmp_path):
    tiny = {"algorithms": ["ppo"], "steps": 16, "ppo": {"rollout": 16, "batch_size": 16}}
    outcome, report = study("pong", tmp_path, play={"games": 1, "states": 30}, **tiny)
    assert set(outcome.findings.layer) == {
        "input",
        "conv1",
        "conv2",
        "conv3",
        "fc1",
        "actor",
        "critic",
    }
    assert "It plays poorly" in report and "A frame and its mirror" in report


def test_pong_from_a_users_checkpoint(tmp_path):
    games = VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4"), 4)
    PPO("CnnPolicy", games, n_steps=64, seed=0).save(tmp_path / "mine.zip")
    options = {"checkpoints": [str(tmp_path / "mine.zip")], "play": {"games": 1, "states": 30}}
    outcome, report = study("pong", tmp_path / "run", **options)
    assert set(outcome.findings.source) == {"mine"} and "newly initialised" in report


def test_an_atari_game_is_a_task_like_any_other():
    games = VecFrameStack(make_atari_env("ale_py:BreakoutNoFrameskip-v4"), 4)
    agent = PPO("CnnPolicy", games, n_steps=64, seed=0)
    with pytest.raises(SymprobeError, match="The agent's actions are Discrete"):
        symprobe.probe(agent, task="PongNoFrameskip-v4")


def test_a_checkpoint_of_another_game_is_refused(tmp_path):
    DQN("MlpPolicy", "CartPole-v1").save(tmp_path / "pole.zip")
    with pytest.raises(SymprobeError, match="not an agent for Pong"):
        symprobe.study("pong", tmp_path / "run", checkpoints=[str(tmp_path / "pole.zip")])
    assert not (tmp_path / "run" / "run.json").exists()


def test_transfer(tmp_path):
    tiny = {
        "steps": 640,
        "source_steps": 320,
        "full_seeds": 0,
        "play": {"states": 20},
        "ppo": {"rollout": 320},
    }
    outcome, report = study(
        "transfer", tmp_path, algorithms=["ppo"], games=["Breakout", "SpaceInvaders"], **tiny
    )
    assert outcome.table1.condition.tolist() == ["from SpaceInvaders", "from Breakout"]
    assert "show nothing about transfer" in report and "Symmetry against gain" in report


def test_the_published_transfer_grid_has_81_jobs(command):
    assert "grid: 81 jobs, 81 to run, 1,620,000,000 steps" in command(
        "study", "transfer", "--preset", "paper", "--dry-run"
    )
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--device", "cude"], "must be cpu, cuda, cuda:N or mps, not 'cude'"),
        (["--device", "cuda:2", "--slurm"], "less than --gpus"),
    ],
)
def test_a_dry_run_refuses_a_mistyped_device(flags, message, command):
    assert message in command("study", "quotient", "--dry-run", *flags, status=2)
