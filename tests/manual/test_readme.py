"""The README's commands print what it shows, and find what was planted in their inputs."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
REFRESH = runpy.run_path(SCRIPTS / "refresh_readme.py")
WRITERS = runpy.run_path(SCRIPTS / "write_examples.py")["EXAMPLES"]
README = REFRESH["README"].read_text(encoding="utf-8")
SHOWN = REFRESH["EXAMPLE"].findall(README)
NUMBER = re.compile(r"(\d+(?:\.\d+)?)(%?)")


def words(text):
    return NUMBER.sub("#", text).split()


def numbers(text):
    return [float(number) / (100 if percent else 1) for number, percent in NUMBER.findall(text)]


@pytest.fixture
def follow_readme(command):
    """Runs one of the README's examples, checks its answer, and returns its folder of results."""

    def follow(name):
        line, shown = dict(zip(WRITERS, SHOWN, strict=True))[name]
        (example := Path("example")).mkdir()
        WRITERS[name](example)
        printed = command(*shlex.split(line)[1:])
        answer = REFRESH["answer_in"](printed)
        assert words(answer) == words(shown), "run scripts/refresh_readme.py"
        # Another processor rounds differently while the agent is fitted.
        assert numbers(answer) == pytest.approx(numbers(shown), abs=0.03)
        results = Path(re.search(r"Report: (.*)", printed)[1]).parent
        assert (results / "report.html").exists() and any(results.glob("figures/*.pdf"))
        return results

    return follow


def encoded(results):
    summary = pd.read_csv(results / "summary.csv").query("verdict == 'encoded'")
    return set(zip(summary.layer, summary.relation, summary.form, strict=True))


def test_the_agents_critic_ignores_left_and_right(follow_readme):
    found = encoded(follow_readme("agent"))
    assert ("critic.fc2", "mirror", "invariant") in found
    assert not {layer for layer, relation, _ in found if relation == "mirror" and "actor" in layer}


def test_the_robots_right_wheel_is_weak(follow_readme):
    residuals = pd.read_csv(follow_readme("robot") / "residuals.csv").set_index("name")
    planted = {"left_wheel": 0.07, "right_wheel": -0.07}
    assert residuals.offset.to_dict() == pytest.approx(planted, abs=1e-4)


def test_the_robots_body_gives_the_mirror_that_was_written_by_hand(command):
    (example := Path("example")).mkdir()
    WRITERS["robot"](example)
    command(*shlex.split(re.search(r"^symprobe (discover .*)", README, re.MULTILINE)[1]))
    by_hand = pd.read_csv(example / "mirror.csv")
    assert pd.read_csv("mirror/symmetries.csv")[by_hand.columns].equals(by_hand)


def test_the_rats_cells_fire_on_both_sides(follow_readme):
    assert encoded(follow_readme("recording")) == {("neurons", "mirror", "invariant")}
