"""The functions as an editor, a notebook and a type checker see them."""

import inspect
import json
import pickle
import runpy
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from mypy import api as mypy

import symprobe
from symprobe import Execution, Symmetry, SymprobeError

ROOT = Path(__file__).parents[2]
CODE = np.random.default_rng(0).normal(size=(15, 6))


def test_the_package_lists_its_names_and_its_version():
    assert {"probe", "Outcome", "Mirror"} < set(symprobe.__all__)
    assert symprobe.__version__ == metadata.version("symprobe")


@pytest.mark.parametrize("name", symprobe.__all__)
def test_every_parameter_has_a_type(name):
    public = getattr(symprobe, name)
    assert inspect.getdoc(public)
    if public is SymprobeError or not callable(public):
        return
    for parameter in inspect.signature(public).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert str(parameter.annotation) not in ("typing.Any", str(parameter.empty)), parameter


def test_help_describes_each_option():
    assert inspect.signature(symprobe.probe).parameters["max_states"].default == 250_000
    assert "layers: Analyse only these layers." in symprobe.probe.__doc__
    assert "robustness:" in symprobe.study.__doc__


def test_the_stub_of_the_options_is_current():
    script = runpy.run_path(ROOT / "scripts" / "write_options.py")
    assert script["STUB"].read_text() == script["stub"](), "run `make options`"


def test_a_type_checker_knows_the_keywords(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (tmp_path / "user.py").write_text(
        "import numpy, symprobe\n"
        "symprobe.probe('a.csv', seed=numpy.int64(1), recording={'min_speed': 0})\n"
        "symprobe.probe('a.csv', layres=['fc2'])\n"
        "symprobe.check('room', units='many')\n"
    )
    report, _, _ = mypy.run([str(tmp_path / "user.py")])
    lines = [line.split(":")[1] for line in report.splitlines() if ": error:" in line]
    assert lines == ["3", "4"], report


def test_numpy_values_paths_and_arrays_are_taken(tmp_path):
    outcome = symprobe.probe(
        {"3": CODE, "4": CODE},
        task="room-small",
        seed=np.int64(1),
        discount=np.float32(0.5),
        layers=np.array([3]),
        relations="mdp",
        observations=np.eye(16),
        normalisation=tmp_path / "n.json",
    )
    outcome.save(tmp_path / "out")
    stored = json.loads((tmp_path / "out" / "run.json").read_text())["settings"]
    assert (stored["seed"], stored["discount"], stored["layers"]) == (1, 0.5, ["3"])
    assert outcome.findings.relation.tolist() == ["mdp"]
    assert type(Execution(workers=np.int64(2)).workers) is int


def test_an_outcome_lists_its_tables_and_survives_pickling():
    outcome = symprobe.probe(CODE, task="room-small")
    assert {"findings", "summary", "contrasts", "save"} < set(dir(outcome))
    assert pickle.loads(pickle.dumps(outcome)).summary.equals(outcome.summary)
    with pytest.raises(AttributeError, match="There are: findings"):
        _ = outcome.finding


def test_verify_and_check_take_an_environment():
    assert (
        symprobe.verify("CartPole-v1", Symmetry(observations=np.negative, actions=[1, 0])) is None
    )
    cart_only = Symmetry(observations=lambda seen: seen * [-1, -1, 1, 1], actions=[1, 0])
    assert "not a symmetry of CartPole-v1" in str(symprobe.verify("CartPole-v1", cart_only))
    pole = symprobe.Mirror("CartPole-v1", np.negative, [1, 0], states=40)
    assert symprobe.check(pole, draws=1).power[["relation", "pairs"]].values.tolist() == [
        ["mirror", 40]
    ]
