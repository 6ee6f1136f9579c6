"""The report of the transfer study."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from symprobe.atari.settings import ATARI_GAMES, MINATAR
from symprobe.report.findings import numbers_page
from symprobe.report.layers import grid_section, shares_section, views
from symprobe.report.marks import GUIDE, down, estimates
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section
from symprobe.report.parts.agents import ATARI_MIRROR, PAIRED, frames_section
from symprobe.report.style import colour
from symprobe.report.tables import main_rows
from symprobe.report.training import returns_section
from symprobe.studies.transfer.answers import Tables, answers, key_numbers
from symprobe.studies.transfer.tables import LAYER, over_seeds, symmetry_tables

VARIANTS = {
    "grid": "Learning curves",
    "rotated": "With one game rotated",
    "full": "From fully trained sources",
}
INTERVALS = (
    "A learner's gain in a seed is the interquartile mean over the pairs of games. Intervals are "
    "95% t-intervals over seeds, not corrected for their number. "
)
MINATAR_MIRROR = (
    "Each kind of object has a channel, drawn here as a grey. Left and right change places, except "
    "in Seaquest's gauges. The rules of Space Invaders are not quite symmetric: of two columns of "
    "aliens equally near the cannon, the left one fires."
)


def page(results: Results) -> Page:
    # A folder of format 1 has no tables of symmetry against gain.
    tables = {**symmetry_tables(results.tables), **results.tables}
    arrays, settings = results.arrays, results.facts["settings"]
    where, mirror = "these games", MINATAR_MIRROR
    if settings["games"][0] in ATARI_GAMES:
        where, mirror = "Atari", ATARI_MIRROR
    elif all(game.startswith(MINATAR) for game in settings["games"]):
        where, short = "MinAtar", _short_names(settings["games"])
        tables = {name: table.replace(short, r"\1", regex=True) for name, table in tables.items()}
        arrays = {re.sub(short, r"\1", name): array for name, array in arrays.items()}
    answer = answers(tables)
    if results.facts["too_short"]:
        answer = [
            f"Runs of {settings['steps']:,} steps show nothing about transfer: no agent has "
            "learned to play. This report only shows that every stage of the study works."
        ]
    methods = _methods(settings, where) + (INTERVALS if "comparisons" in tables else "")
    sources = Page()
    if "summary" in tables:
        named = Results(results.kind, tables)
        shares = shares_section(named, views(named.summary))
        sources = Page(sections=[shares], methods=PAIRED) + numbers_page(named, LAYER)
    has_mirror = "sources" in tables or where != "these games"
    question = "Does mirror symmetry go with transfer" if has_mirror else "Does an encoder transfer"
    own = Page(
        f"{question} in {where}?",
        answer,
        [
            *_gain_sections(tables),
            *_symmetry_sections(tables),
            *_training_sections(tables),
            frames_section(arrays, mirror),
        ],
        methods.strip(),
        key_numbers(tables),
        terms=["gain"],
    )
    return own + sources


def _short_names(games: list[str]) -> str:
    """A pattern that finds Breakout in MinAtar/Breakout-v1. A version that matters is kept."""
    one_version = len({game.rpartition("-")[2] for game in games}) == 1
    return rf"{MINATAR}(\w+)-v\d" if one_version else rf"{MINATAR}(\w+)"


def _methods(settings: dict[str, Any], where: str) -> str:
    reference = "human play" if where == "Atari" else "the mean of all baselines in that game"
    credit = "The games are those of MinAtar (Young and Tian 2019), not Atari's. "
    return (credit if where == "MinAtar" else "") + (
        f"Stable-Baselines3's learners trained for {settings['steps']:,} steps on each game, from "
        f"scratch or from the encoder of an agent with {settings['source_steps']:,} steps on "
        "another game, with new heads. A run's result is the mean of its last "
        f"{settings['window']} episodes. Gains are differences in score from the baseline of the "
        f"same seed, as a share of the gap between random play and {reference}. "
    )


def _gain_sections(tables: Tables) -> Iterator[Section]:
    if "gains" not in tables:
        return
    gains = tables["gains"].sort_values(["variant", "origin", "task"])
    routes = gains.origin + " → " + gains.task
    gains = gains.assign(route=routes.where(gains.variant != "full", routes + ", fully trained"))
    text = (
        "The gain of each transfer over learning from scratch: its mean over seeds, with a 95% "
        "interval. To the right of the line, the other game helped. The table has each learner's "
        "gain over all pairs of games."
    )
    size = 3.0, 0.3 * gains.route.nunique() + 0.4
    chart = Chart("gains", [Plot("gain by pair of games", _routes, gains)], size)
    yield Section("Gains", text, chart, tables["overall"].round(3))
    if len(tables.get("comparisons", ())):
        text = (
            "Differences in gain: a learner's less ppo's over all pairs of games, and that of the "
            "rotated pair less that of the same pair upright."
        )
        yield Section("Comparisons", text, table=tables["comparisons"].round(3))
    text = "Returns per life, as in the paper's Table 1, and the scores of whole games."
    yield Section("Final returns", text, table=tables["table1"].round(2), folded=True)


def _symmetry_sections(tables: Tables) -> Iterator[Section]:
    if "sources" in tables:
        text = (
            f"A mark for each source agent: how alike its layer {LAYER} makes mirrored states, "
            "against its mean gain in the other games. The table has the correlations. Among all "
            "sources, a correlation may only reflect that learners and games differ."
        )
        plots = [Plot(x, _sources, tables["sources"], x) for x in ("effect", "similarity")]
        chart = Chart("symmetry", plots, (2.8, 2.2), share_y=True)
        table = tables["correlations"].round(2) if len(tables["correlations"]) else None
        yield Section("Symmetry against gain", text, chart, table, ["effect", "similarity"])
    if "summary" in tables:
        rows = main_rows(tables["summary"])
        yield grid_section(rows[rows.layer == LAYER], f"The sources' symmetry, in {LAYER}")


def _training_sections(tables: Tables) -> Iterator[Section | None]:
    if "baselines" in tables:
        text = (
            "Scores from scratch: their mean over seeds, the lowest seed's, that of random play, "
            "the lowest as a multiple of that, and its lead in standard deviations of random games."
        )
        yield Section("Baselines", text, table=tables["baselines"].round(2))
    training = tables["training"]
    for variant, title in VARIANTS.items():
        if len(training) and len(own := training[training.variant == variant]):
            scratch = training[(training.condition == "scratch") & training.task.isin(own.task)]
            runs = pd.concat([own, scratch]).drop_duplicates()
            yield returns_section(runs, title, variant)


def _routes(gains: pd.DataFrame, axes: Axes) -> None:
    routes, learners = list(gains.route.unique()), gains.groupby("source")
    for number, (source, own) in enumerate(learners):
        found = pd.DataFrame(
            (routes.index(route), *over_seeds(seeds)) for route, seeds in own.groupby("route").gain
        )
        place, mean, low, high = found.to_numpy().T
        place = place + 0.22 * (number - (len(learners) - 1) / 2)
        estimates(axes, place, mean, low, high, color=colour(number), label=source)
    down(axes, routes, "gain")


def _sources(sources: pd.DataFrame, x: str, axes: Axes) -> None:
    learners, games = sorted(sources.source.unique()), sorted(sources.origin.unique())
    for (source, origin), own in sources.groupby(["source", "origin"]):
        marker, shade = "os^Dv"[games.index(origin) % 5], colour(learners.index(source))
        axes.plot(own[x], own.gain, marker, ms=4, color=shade, label=f"{source}, {origin}")
    axes.axhline(0, **GUIDE)
    axes.set(xlabel=f"mirror {x} in {LAYER}", ylabel="gain")
