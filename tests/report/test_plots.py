"""Plots on the user's axes, and figures that hold whatever names and however many sources."""

import io
import os
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import symprobe
from symprobe.analysis.geometry.components import leading_components
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.probing import Probe
from symprobe.report.figure import drawn
from symprobe.report.images import images
from symprobe.report.page import Chart, Plot
from symprobe.report.plots import charts_of
from symprobe.report.render import page_of, render
from symprobe.report.style import STYLE
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source

STORED = Path(__file__).parents[1] / "format-1"
NAMES = ["$x_$", "_<b>&\x07", "海馬 ذاكرة", "features_extractor." * 8 + "0"]
GROUP = np.arange(30) % 3
STATES = pd.DataFrame({"state": range(30), "_$hand$": np.array(["_left", "$r_$", "both"])[GROUP]})


def layer(seed, strength=3):
    rng = np.random.default_rng(seed)
    return strength * rng.normal(size=(3, 12))[GROUP] + rng.normal(size=(30, 12))


@pytest.fixture(scope="module")
def awkward():
    sources = [{name: layer(n) for n, name in enumerate(NAMES)}] * 2
    return symprobe.probe(*sources, states=STATES, names=NAMES[::3], conditions=True)


@pytest.mark.parametrize("name", ["labyrinth", "probe-recording", "check", "causal", "pong"])
def test_every_plot_is_drawn_on_the_given_axes_alone(name):
    outcome, before = symprobe.Outcome.read(STORED / name), dict(matplotlib.rcParams.copy())
    one_of_each = {plot.split("/")[0]: plot for plot in outcome.plots}
    assert len(one_of_each) > 1
    for plot in one_of_each.values():
        figure = Figure()
        mine, other = figure.subplots(1, 2)
        assert outcome.plot(plot, ax=mine) is mine
        assert mine.has_data() and mine.get_title() and not other.has_data()
        assert figure.axes == [mine, other] and not figure.legends
        assert figure.get_size_inches().tolist() == list(before["figure.figsize"])
    assert dict(matplotlib.rcParams.copy()) == before


def test_a_plot_shows_the_findings_in_the_users_style(awkward):
    style = {"axes.prop_cycle": matplotlib.cycler(color=["#123456"]), "axes.labelsize": 21}
    with matplotlib.rc_context(style):
        axes = awkward.plot("similarity/x_", ax=Figure().add_subplot())
    (line,) = axes.lines
    expected = awkward.summary.similarity[awkward.summary.source == NAMES[0]]
    assert line.get_ydata().tolist() == expected.tolist()
    assert line.get_color() == "#123456" and axes.yaxis.label.get_fontsize() == 21


def test_a_whole_figure_takes_as_many_axes_as_it_has_panels(awkward):
    panels = Figure().subplots(1, 2)
    assert awkward.plot("effects", ax=panels) == list(panels)
    with pytest.raises(symprobe.SymprobeError, match=r"has 2 panels.*'effects/x_'"):
        awkward.plot("effects", ax=panels[0])
    with pytest.raises(symprobe.SymprobeError, match=r"no plot 'efects'\. Try 'effects'"):
        awkward.plot("efects")
    with pytest.raises(symprobe.SymprobeError, match="must be a matplotlib Axes"):
        awkward.plot("effects/x_", ax=Figure())


def test_without_axes_pyplot_makes_the_figure(awkward):
    from matplotlib import pyplot as plt

    assert isinstance(awkward.plot("effects/x_"), Axes) and len(awkward.plot("effects")) == 2
    assert [len(plt.figure(number).axes) for number in plt.get_fignums()[-2:]] == [1, 2]
    plt.close("all")


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
def test_names_stay_text_on_the_users_axes(awkward):
    for name in awkward.plots:
        figure = Figure()
        awkward.plot(name, ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png", dpi=30)  # mathtext would refuse $x_$
    axes = awkward.plot(next(p for p in awkward.plots if "hand" in p), ax=Figure().add_subplot())
    assert {text.get_text() for text in axes.texts} == {"_left", "$r_$", "both"}
    legend = awkward.plot("effects/x_", ax=Figure().add_subplot()).get_legend()
    assert [text.get_text().strip() for text in legend.get_texts()] == ["_$hand$"]


def test_names_break_neither_the_files_nor_the_page(awkward, tmp_path):
    with warnings.catch_warnings(action="error", category=UserWarning):
        page = awkward.save(tmp_path).read_text()
    assert "<b>" not in page and not re.search(r'(src|href)="(?!#|data:)', page)
    for anchor in re.findall(r'href="#([^"]+)"', page):
        assert f'id="{anchor}"' in page
    words = ElementTree.parse(tmp_path / "figures" / "overview.svg").getroot().itertext()
    assert {"$x_$", "海馬 ذاكرة"} < set(words)


@pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
def test_every_label_lies_in_its_own_cell(awkward):
    outcomes = awkward, symprobe.Outcome.read(STORED / "train")
    for chart in (chart for o in outcomes for chart in charts_of(page_of(o)).values()):
        with matplotlib.rc_context(STYLE):
            picture = drawn(chart)
            renderer = FigureCanvasAgg(picture.figure).get_renderer()
            height = picture.figure.get_figheight()
            for axes, cell in zip(picture.figure.axes, picture.cells, strict=True):
                left, bottom, right, top = axes.get_tightbbox(renderer).extents / picture.figure.dpi
                assert cell.x - 0.02 < left and right < cell.x + cell.width + 0.02, chart.name
                assert cell.y - 0.02 < height - top, chart.name
                assert height - bottom < cell.y + cell.height + 0.02, chart.name


def test_the_figures_of_many_sources_fit_a_page_and_show_them_all(awkward):
    names = [f"agent {number}" for number in range(50)]
    tables = {}
    for table in "summary", "findings", "shares":
        one = awkward.tables[table][awkward.tables[table].source == NAMES[0]]
        tables[table] = pd.concat([one.assign(source=name) for name in names], ignore_index=True)
    many = replace(awkward, tables={**awkward.tables, **tables})
    for chart in charts_of(page_of(many)).values():
        with matplotlib.rc_context(STYLE):
            figure = drawn(chart).figure
        assert (figure.get_size_inches() <= 11.7).all()
        axes = [
            own.yaxis if chart.name in ("shares", "overview") else own.xaxis for own in figure.axes
        ]
        assert [label.get_text() for axis in axes for label in axis.get_ticklabels()] == names
    assert len(repr(many).splitlines()) < 20


def test_a_collapsed_source_is_drawn_beside_a_sound_one(tmp_path):
    dead = {"fc1": np.ones((30, 4)), "fc2": np.zeros((30, 4))}
    outcome = symprobe.probe(dead, {"fc1": layer(0)}, states=STATES, names=["dead", "sound"])
    assert repr(outcome).count("is constant across the states") == 1
    assert set(outcome.components.source) == {"sound"}
    assert (
        "no effect can be estimated"
        in (outcome.save(tmp_path).parent / "figures/effects.svg").read_text()
    )


def test_panels_beyond_a_page_go_on_in_a_second_figure(tmp_path):
    plots = [Plot(f"panel {number}", lambda axes: axes.set_axis_off()) for number in range(7)]
    pages = images(Chart("tall", plots, (4, 3), columns=1), tmp_path)
    assert [plot for page in pages for plot, _ in page["cells"]] == plots[:6]
    assert pages[-1]["omitted"] == 1 and (tmp_path / "tall-page-2.pdf").exists()


def test_the_report_looks_the_same_in_any_style():
    outcome = symprobe.reduce("2x2")
    with matplotlib.rc_context(
        {"axes.facecolor": "black", "font.size": 30, "savefig.bbox": "tight"}
    ):
        styled = render(outcome)
    assert styled == render(outcome)


def test_leading_components_agree_with_the_svd():
    rng = np.random.default_rng(0)
    rows = 1e6 + rng.normal(size=(200, 300)) * 0.9 ** np.arange(300)
    scores, shares = leading_components(rows)
    left, values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    assert shares == pytest.approx((values**2 / (values**2).sum())[:2], abs=1e-3)
    expected = left[:, :2] * values[:2] * np.sqrt(200 / (values**2).sum())
    assert np.abs(scores) == pytest.approx(np.abs(expected), abs=1e-2)


def test_the_picture_is_of_the_trained_layer_with_each_state_in_its_place():
    order = np.random.default_rng(0).permutation(np.tile(np.arange(30), 2))
    steps = [
        symprobe.Representation(order, {"fc": layer(1, strength)[order]}, step=step)
        for step, strength in ((9, 30), (0, 0))
    ]
    probe, space = (
        Probe(AnalysisSettings()),
        StateSpace(STATES.state.astype(str).tolist(), [Relation("hand", GROUP)]),
    )
    probe.add(Source(steps, space))
    table = probe.outcome("probe").components
    assert table["label.hand"].tolist() == [f"#{label}" for label in GROUP]
    assert table.groupby("label.hand")[["pc1", "pc2"]].std().max(axis=None) < 0.05


def test_the_picture_names_each_states_optimal_actions():
    task = symprobe.load_task("..G..\n#####")
    activity = np.random.default_rng(0).normal(size=(4, 8))
    table = symprobe.probe(activity, task=task).components
    assert table["label.policy"].tolist() == ["right", "right", "left", "left"]


def test_a_reader_that_stops_early_causes_no_traceback(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    words = [sys.executable, "-m", "symprobe", "reduce", "2x2", "--out", tmp_path / "out"]
    ended = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE, text=True, check=False)
    os.close(writing)
    assert (ended.returncode, ended.stderr.strip()) == (0, "")
