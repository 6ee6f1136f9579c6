"""The architecture page names real files and names, and its example works."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

import symprobe
from symprobe.analysis import controls

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


def located(path):
    return ROOT / path if path.startswith(("src/", "tests/")) else ROOT / "src" / "symprobe" / path


def test_every_path_exists():
    paths = re.findall(r"`([\w./-]+(?:/|\.pyi?))`", PAGE)
    assert len(paths) > 50
    assert [path for path in paths if not located(path).exists()] == []


def test_every_name_is_defined_where_the_page_says():
    in_prose = re.findall(r"`(\w+)`\s+in\s+`(\S+\.py)`", PAGE)
    in_table = re.findall(r"^\| `(\w+)` \|.*\| `(\S+\.py)` \|$", PAGE, re.MULTILINE)
    assert in_prose and in_table
    for name, path in in_prose + in_table:
        source = located(path).read_text(encoding="utf-8")
        assert re.search(rf"^(class |def )?{name}\b", source, re.MULTILINE), (name, path)


def test_the_example_of_a_control_explains_a_code_for_it(monkeypatch):
    x, y = np.indices((9, 9)).reshape(2, -1) - 4
    states = pd.DataFrame({"state": range(81), "x": x, "y": y, "mirror": abs(x) * 9 + y})
    rings = np.exp(-((np.hypot(x, y)[:, None] - np.linspace(0, 5.7, 40)) ** 2) / 0.1)
    source = {"state": states.state, "rings": rings}
    assert symprobe.probe(source, states=states).summary.verdict[0] == "encoded"

    example = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], example)
    monkeypatch.setattr(controls, "KINDS", (*controls.KINDS, example["eccentricity_controls"]))
    found = symprobe.probe(source, states=states).summary.iloc[0]
    assert (found.verdict, found.confound) == ("confounded", "eccentricity")
