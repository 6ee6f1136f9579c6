import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.studies.registry import STUDIES
from symprobe.tasks.finite.builtin import BUILT_INS


def test_help_imports_nothing_heavy():
    script = "import sys; from symprobe.cli.app import main\n"
    script += (
        "for words in "
        f"{[[], ['probe'], ['train'], ['reduce'], ['check']] + [['study', s] for s in STUDIES]}:\n"
    )
    script += "    assert main([*words, '--help']) == 0\n"
    script += "assert not {'numpy', 'torch', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reduce", "labirynth"], "Did you mean 'labyrinth'?"),
        (["probe", "absent.csv", "--task", "room"], "no file or folder"),
        (["study", "labyrinth", "--seeds", "0"], "seeds must be at least 1"),
        (["study", "labyrinth", "--device", "cuda:99"], "no device cuda:99"),
        (["study", "llm", "--formats", "prose"], "no format 'prose'"),
        (["study", "causal", "--task", "room"], "needs a maze with a start"),
        (["train", "reinforce", "room"], "reinforce"),
        (["report", "."], "not a run folder"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(command, arguments, message):
    printed = command(*arguments, status=2)
    assert message in printed and "Traceback" not in printed
    assert not list(Path().iterdir())


def test_a_missing_extra_gets_its_install_command(command, monkeypatch):
    monkeypatch.setattr("symprobe.support.extras.find_spec", lambda name: None)
    assert 'pip install ".[llm]"' in command("study", "llm", status=2)


@pytest.mark.parametrize("name", [*BUILT_INS, "Taxi-v4"])
def test_a_quotient_is_a_task_with_the_same_values(command, name):
    command("reduce", name, "--out", "base")
    classes = pd.read_csv("base/classes.csv", dtype={"class": str})
    assert list(classes) == ["state", "class", "value", "optimal_actions"]
    assert Path("base/figures/task.svg").exists()
    again = symprobe.reduce("base/quotient.csv").classes.set_index("state")
    assert again["class"].is_unique
    assert np.allclose(again.value[classes["class"]], classes.value)


def test_reduce_takes_generators_claims_and_a_tolerance(command):
    swaps = {"state": [("x0y0", "x1y1")], "action": [("up", "right"), ("down", "left")]}
    rows = [f"{kind},{a},{b}\n{kind},{b},{a}\n" for kind, pairs in swaps.items() for a, b in pairs]
    Path("g.csv").write_text("kind,from,to\n" + "".join(rows))
    assert "3 classes by orbits" in command("reduce", "2x2", "--generators", "g.csv")
    assert "hold." in command("reduce", "2x2", "--verify", "results/reduce/classes.csv")
    Path("c.csv").write_text("state,class\nx0y0,a\nx0y1,a\n")
    assert "not equivalent" in command("reduce", "2x2", "--verify", "c.csv", status=2)
    assert "loses at most" in command("reduce", "room-slippery", "--tolerance", 0.05)


def test_check_says_what_a_task_can_tell_apart(command):
    assert "There are no equivalent states" in command("check", "FrozenLake8x8-v1", "--draws", 1)
    outcome = symprobe.check(".....\n.....\n..G..\n.....\n.....", draws=3)
    assert not outcome.power.identifiable[0]
    assert "No effect can be measured for equivalent states" in str(outcome)
    best = outcome.goals.iloc[0]
    grid = np.full((5, 5), ".")
    grid[int(best.goal[3]), int(best.goal[1])] = "G"
    moved = symprobe.check("\n".join(map("".join, grid)), draws=3).power.iloc[0]
    assert moved.leftover == pytest.approx(best.leftover) and moved.identifiable


def test_a_trained_agent_can_be_probed_and_its_report_redrawn(command):
    Path("s.toml").write_text("budget = 0.5\ncheckpoints = 2\n[sarsa]\nupdates = 40\nn = 2\n")
    printed = command(
        "train", "sarsa", "FrozenLake-v1", "--config", "s.toml", "--sarsa.n", 3, "--out", "run"
    )
    assert "has not solved the task" in printed
    assert pd.read_csv("run/training.csv").step.max() == 20 * 3 * 256
    assert json.loads(Path("run/run.json").read_text())["versions"]["torch"]
    own, probed = (
        pd.read_csv("run/findings.csv").query("stage != 'training'"),
        symprobe.probe("run").findings,
    )
    assert np.allclose(own.similarity, probed.similarity, equal_nan=True)
    report = Path("run/report.html").read_text()
    Path("run/report.html").unlink()
    command("report", "run")
    assert Path("run/report.html").read_text() == report


def test_names_stay_text_in_pages_figures_and_spreadsheets(command):
    names, rng = ["<script>alert(1)</script>", "$x_$", "=1+1"], np.random.default_rng(0)
    ids = [*names, *"abcdefghijkl"]
    rows = [(s, names[0], t, 1, 0) for s, t in zip(ids, [*ids[1:], "end"], strict=True)]
    pd.DataFrame(rows, columns=["state", "action", "next_state", "probability", "reward"]).to_csv(
        "t.csv", index=False
    )
    np.savez("a.npz", state=ids, **{name: rng.normal(size=(15, 4)) for name in names})
    command("reduce", "t.csv", "--out", "reduced")
    command("probe", "a.npz", "--task", "t.csv", "--out", "probed")
    for path in [*Path().glob("*/report.html"), *Path().glob("*/figures/*.svg")]:
        assert "<script>" not in path.read_text()
    assert "$x_$" in Path("probed/figures/similarity.svg").read_text()
    assert "'=1+1" in set(pd.read_csv("reduced/classes.csv").state) & set(
        pd.read_csv("probed/findings.csv").layer
    )
    assert set(symprobe.redraw("probed").findings.layer) == set(names)


def test_a_task_made_of_arrays_trains_and_keeps_its_folder_from_another(tmp_path):
    rng = np.random.default_rng(0)
    moves, rewards = rng.dirichlet(np.ones(6), (6, 2)), np.eye(2)[rng.integers(2, size=6)]
    outcome = symprobe.train("dqn", (moves, rewards), tmp_path, budget=0.03, discount=0.5)
    assert outcome.training.optimal_share.iloc[-1] == 1
    with pytest.raises(symprobe.SymprobeError, match="other inputs"):
        symprobe.train("dqn", (moves, -rewards), tmp_path, budget=0.03, discount=0.5)


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_too_little_memory_gets_one_message(command, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(symprobe, "reduce", fail)
    assert "not enough memory" in command("reduce", "2x2", status=2)


def test_a_closed_pipe_ends_the_command_quietly(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [sys.executable, "-m", "symprobe", "study", "quotient", "--dry-run"]
    done = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_compiled_code_runs_where_it_cannot_be_cached():
    # Numba may use only NUMBA_CACHE_DIR, which is not set: as with a read-only install and home.
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    modules = "mdp.refine mdp.solve agents.fast.network agents.fast.adam studies.quotient.recipe"
    script = "".join(f"import symprobe.{module}\n" for module in modules.split())
    script += "assert not symprobe.support.kernels.can_cache()\n"
    script += "assert symprobe.load_task('2x2').solution.values.max() > 0"
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | nowhere)


def test_a_reader_that_stops_early_still_gets_its_report(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [sys.executable, "-m", "symprobe", "reduce", "2x2", "--out", tmp_path / "out"]
    ended = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert (ended.returncode, ended.stderr.strip()) == (0, "")
    assert (tmp_path / "out" / "report.html").exists()


WATCHED = """
import os, sys
from symprobe.cli.app import main
from symprobe.report import images

def announced(*arguments, draw=images._draw_all):
    os.write(1, b"<drawing>")
    if {fails} and os.getpid() != command:
        raise MemoryError
    return draw(*arguments)

images._draw_all, command = announced, os.getpid()
status = main()
assert ("matplotlib" in sys.modules) == ({fails} or len(os.sched_getaffinity(0)) == 1)
sys.exit(status)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the painter a fork")
@pytest.mark.parametrize("painter_fails", [False, True])
def test_the_answer_comes_before_any_drawing(tmp_path, painter_fails):
    script, folder = WATCHED.format(fails=painter_fails), tmp_path / "results" / "reduce"
    done = subprocess.run(
        [sys.executable, "-c", script, "reduce", "2x2"],
        capture_output=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONUNBUFFERED": ""},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    before, *_, after = done.stdout.decode().split("<drawing>")
    report = (folder / "report.html").read_text()
    assert before.strip() == str(symprobe.redraw(folder)) and "Report: " in after
    assert (folder / "report.html").read_text() == report
