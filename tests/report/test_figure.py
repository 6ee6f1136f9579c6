"""Plots on the user's axes, and figures that hold whatever names and however many sources."""

import io
import itertools
import pickle
import re
import warnings
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

import symprobe
from symprobe.analysis.geometry.components import leading_components
from symprobe.analysis.relation import Relation
from symprobe.analysis.space import StateSpace
from symprobe.probing import Probe
from symprobe.report.figure import blank_figure, draw_chart
from symprobe.report.images import drawings
from symprobe.report.page import Chart, Plot
from symprobe.report.render import page_of
from symprobe.report.style import STYLE
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source

pytestmark = pytest.mark.filterwarnings("ignore:Glyph", "ignore:Matplotlib currently")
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


def test_names_stay_text_on_the_users_axes(awkward):
    for name in awkward.plots:
        figure = Figure()
        awkward.plot(name, ax=figure.add_subplot())
        figure.savefig(io.BytesIO(), format="png", dpi=30)  # mathtext would refuse $x_$
    axes = awkward.plot(next(p for p in awkward.plots if "hand" in p), ax=Figure().add_subplot())
    assert {text.get_text() for text in axes.texts} - {""} == {"_left", "$r_$", "both"}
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


def labels_of(axes):
    """Each text that is drawn, with its corners in pixels. Slanted ones keep their slant."""
    texts = [axes.title, *axes.texts]
    for axis in (axes.xaxis, axes.yaxis) * axes.axison:
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        texts += [axis.label, *(label for place, label in ticks if low <= place <= high)]
    for text in filter(Text.get_text, texts):
        angle, anchor = text.get_rotation(), text.get_transform().transform(text.get_position())
        is_slanted = angle % 90 != 0
        text.set_rotation(0 if is_slanted else angle)
        corners = text.get_window_extent().padded(-0.5).corners()[[0, 1, 3, 2, 0]]
        text.set_rotation(angle)
        turn = Affine2D().rotate_deg_around(*anchor, angle * is_slanted)
        yield text.get_text(), Outline(turn.transform(corners))
    for bar in axes.child_axes:
        yield from labels_of(bar)


def faults_in(chart):
    """Labels that cover another, or that leave their cell."""
    with matplotlib.rc_context(STYLE):
        sheet = draw_chart(chart, figure := blank_figure())
        figure.draw_without_rendering()
        panels = [list(labels_of(axes)) for axes in figure.axes]
    for labels, cell in zip(panels, sheet.cells, strict=True):
        room = Bbox.from_bounds(cell.x, sheet.size[1] - cell.y - cell.height, *cell[2:])
        for text, outline in labels:
            if room.count_contains(outline.vertices / figure.dpi) < 5:
                yield f"{chart.name}: {text!r} leaves its cell"
        for (text, outline), (other, around) in itertools.combinations(labels, 2):
            if outline.intersects_path(around):
                yield f"{chart.name}: {text!r} covers {other!r}"


def test_the_measure_of_overlap_finds_it():
    def crowded(axes):
        axes.set_xticks([0.5, 0.52], ["first", "second"], rotation=40, rotation_mode="anchor")

    assert [*faults_in(Chart("c", [Plot("", crowded)]))] == ["c: 'first' covers 'second'"]


@pytest.mark.parametrize("name", ["awkward", "train", "probe-recording", "check"])
def test_no_label_covers_another_or_leaves_its_cell(name, awkward):
    outcome = awkward if name == "awkward" else symprobe.Outcome.read(STORED / name)
    assert not [fault for own in page_of(outcome).charts.values() for fault in faults_in(own)]


def test_classes_that_coincide_are_all_named_apart():
    names = np.array(["up", "down", "left", "right", "up or left", "stay"])[np.arange(30) % 6]
    outcome = symprobe.probe(layer(0, 300), states=STATES[["state"]].assign(action=names))
    chart = page_of(outcome).charts["components"]
    assert not [*faults_in(chart)]
    draw_chart(chart, figure := blank_figure())
    axes = figure.axes[0]
    assert {text.get_text() for text in axes.texts} >= set(names)
    dots = axes.transData.transform(outcome.components[["pc1", "pc2"]])
    named = filter(Text.get_text, axes.texts)
    assert not any(text.get_window_extent().count_contains(dots) for text in named)


def test_an_untested_relation_keeps_its_name_among_the_shares(awkward):
    last = [table.layer == NAMES[-1] for table in (awkward.summary, awkward.shares)]
    summary = awkward.summary.assign(verdict=awkward.summary.verdict.mask(last[0], ""))
    is_untested = last[1] & (awkward.shares.kind == "relation")
    shares = awkward.shares.assign(kind=awkward.shares.kind.mask(is_untested, "control"))
    circular = replace(awkward, tables={**awkward.tables, "summary": summary, "shares": shares})
    legend = circular.plot("shares/x_", ax=Figure().add_subplot()).get_legend()
    labels = [text.get_text().strip() for text in legend.get_texts()]
    assert labels == ["_$hand$", "_$hand$ (not tested)", "rest"]


def test_an_unreliable_layer_shows_no_effect(awkward):
    summary = awkward.summary.assign(verdict="unreliable", effect=0.77, low=0.66, high=0.88)
    noisy = replace(awkward, tables={**awkward.tables, "summary": summary})
    assert "too noisy to judge" in str(noisy) and "0.77" not in str(noisy)
    for name, words in ("overview/x_", "–"), ("effects/x_", "no effect can be estimated"):
        assert {text.get_text() for text in noisy.plot(name, Figure().gca()).texts} == {words}
    tables = [own.table for own in page_of(noisy).sections if own and own.table is not None]
    assert set(tables[0].effect) == {"–"}
    assert "shares" not in page_of(noisy).charts and noisy.summary.effect.eq(0.77).all()


def test_the_figures_of_many_sources_fit_a_page_and_show_them_all(awkward):
    names = [f"agent {number}" for number in range(50)]
    tables = {}
    for table in "summary", "findings", "shares":
        one = awkward.tables[table][awkward.tables[table].source == NAMES[0]]
        tables[table] = pd.concat([one.assign(source=name) for name in names], ignore_index=True)
    many = replace(awkward, tables={**awkward.tables, **tables})
    for chart in page_of(many).charts.values():
        with matplotlib.rc_context(STYLE):
            draw_chart(chart, figure := blank_figure())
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
    (pages,) = drawings([Chart("tall", plots, (4, 3), columns=1)], tmp_path)
    assert [title for page in pages for title in page.titles] == [own.name for own in plots[:6]]
    assert pages[-1].omitted == 1 and (tmp_path / "tall-page-2.pdf").exists()


def test_the_report_looks_the_same_in_any_style():
    outcome = symprobe.reduce("2x2")
    with matplotlib.rc_context(
        {"axes.facecolor": "black", "font.size": 30, "savefig.bbox": "tight"}
    ):
        styled = outcome._repr_html_()
    assert styled == outcome._repr_html_()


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


@pytest.mark.parametrize("folder", sorted(STORED.parent.glob("format-2/*/")), ids=lambda x: x.name)
def test_charts_can_be_sent_to_the_painter(folder):
    charts = page_of(symprobe.Outcome.read(folder)).charts
    assert pickle.loads(pickle.dumps(charts)).keys() == charts.keys()


def test_a_course_is_drawn_without_its_effects_and_with_few_of_many_layers(awkward):
    steps = pd.MultiIndex.from_product([range(50), range(100)], names=["step", "number"])
    course = steps.to_frame(index=False).assign(source="net", relation="hand", baseline=0.0)
    course = course.assign(layer=course.number.map("fc{}".format), similarity=course.step / 50)
    course["effect"] = course.similarity.where(course.step == 49)
    tables, facts = {**awkward.tables, "course": course}, {**awkward.facts, "parts": ["course"]}
    axes = replace(awkward, tables=tables, facts=facts).plot("course", Figure().gca())
    assert [line.get_label() for line in axes.lines] == [f"fc{n}" for n in range(0, 100, 11)]
    assert axes.lines[0].get_ydata() == pytest.approx(np.arange(50) / 50)
