"""The report on what a task can tell apart."""

import pandas as pd

from symprobe.report.maps import overlap_section, task_section
from symprobe.report.marks import GUIDE, down
from symprobe.report.page import Axes, Chart, Page, Plot, Results, Section, plots_by
from symprobe.report.style import GREY, colour, relation_colours
from symprobe.report.tables import formatted
from symprobe.report.terms import related_states, relation_noun
from symprobe.report.wording import joined
from symprobe.settings.check import REFERENCE_EFFECT
from symprobe.support.remarks import Remark

MOST_FALSE_ALARMS = 0.1  # one in the default ten draws is still chance
DECOYS = (
    "Simulated codes whose truth is known, tested like real data. A blind code knows nothing of "
    "the relation, so its effect should be near 0, whatever its similarity. A coarser one is "
    "constant on the relation's classes, but is made from something else. In the table, found is "
    "the share of draws that were called encoded."
)
PREDICTION = (
    "The last hidden layer of a value learner tends to take on the geometry of its outputs. This "
    "is each relation's similarity in the exact action values, so no training is needed. These "
    "are similarities before any control. Where action values barely differ between states, as in "
    "a very small task, training hardly shapes the layer and the prediction is poor. The study "
    "geometry tests it by training."
)
POWER = {
    "relation": ("relation", "{}"),
    "pairs": ("pairs", "{:,}"),
    "leftover": ("left by controls", "{:.0%}"),
    "detectable": ("detectable effect", "{:g}"),
    "power": (f"power at {REFERENCE_EFFECT}", "{:.0%}"),
    "smooth_power": ("if smooth", "{:.0%}"),
}


def page(results: Results) -> Page:
    power, decoys, settings = results.power, results.decoys, results.facts["settings"]
    sample = f"{settings['units']} units"
    sample += f" in {settings['replicates']} replicates" * (settings["replicates"] > 1)
    table = formatted(power, POWER).astype(object)
    table.loc[~power.identifiable.astype(bool), "detectable effect"] = "unidentifiable"
    text = (
        "The controls leave only a part of each relation to test. The detectable effect is the "
        f"least that was found in 80% of draws, with {sample}. Power is how often an effect of "
        f"{REFERENCE_EFFECT} was found, in a code with its own pattern for each class and in a "
        "smooth one."
    )
    controls = power.controls.str.replace("|", ", ")
    main = Page(
        f"What can {results.facts['task'] or 'these states'} tell apart?",
        [*_answer(power, sample, results.facts.get("earlier_measure")), *_warnings(power, decoys)],
        [
            task_section(results),
            Section("What can be detected", text, table=table.assign(controls=controls)),
            overlap_section(results.overlap),
            _decoys_section(decoys),
        ],
        f"Each code was drawn up to {settings['draws']} times and tested like one layer of real "
        "data. A decoy was dropped after two draws with no effect to speak of. Planted codes are a "
        "random vector per class beside independent noise, and place fields that are averaged over "
        "each class beside plain ones; the worse result counts. Real data with many layers or "
        "noisy trials need a larger effect.",
        table,
        terms=["effect", "controls"],
    )
    parts, tables = {"goals": _goals, "prediction": _prediction}, results.tables
    return sum((part(tables[name]) for name, part in parts.items() if name in tables), main)


def _answer(power: pd.DataFrame, sample: str, is_earlier: bool | None) -> list[str]:
    is_paired = power.pairs > 0
    is_testable = is_paired & power.identifiable.astype(bool)
    is_found = is_testable & power.detectable.notna()
    size, unit = ("an effect of {:g}", "") if is_earlier else ("{:.0%}", " of the variance")
    reaches = joined(
        f"{relation_noun(row.relation)} from {size.format(row.detectable)}{'' if number else unit}"
        for number, row in enumerate(power[is_found].itertuples())
    )
    sentences = [f"With {sample}, a test here can detect {reaches}."] if reaches else []
    limits = [
        (is_testable & ~is_found, f"With {sample}, no code for {{}} was found reliably."),
        (is_paired & ~is_testable, "No effect can be measured for {}, given the controls."),
        (~is_paired, "There are no {} to test."),
    ]
    for holds, words in limits:
        if holds.any():
            states = joined([*power.relation[holds].map(related_states)], "or")
            sentences.append(words.format(states))
    return sentences


def _warnings(power: pd.DataFrame, decoys: pd.DataFrame) -> list[str]:
    tied = power[power.cannot_tell != ""]
    groups = {frozenset([row.relation, *row.cannot_tell.split("|")]) for row in tied.itertuples()}
    sentences = sorted(
        f"These states cannot tell {joined(sorted(map(relation_noun, names)))} apart."
        for names in groups
    )
    fooled = decoys[decoys.mark.isin(["blind", "coarser"]) & (decoys.found > MOST_FALSE_ALARMS)]
    for relation, rows in fooled.groupby("relation", sort=False):
        codes = "; ".join(f"{row.decoy} ({row.found:.0%} of draws)" for row in rows.itertuples())
        sentences.append(f"Beware: other codes can pass for {relation_noun(relation)}: {codes}.")
    return sentences


def _goals(goals: pd.DataFrame) -> Page:
    if goals.empty:
        return Page(details=[Remark("No other goal that was tried leaves more of mdp.")])
    better = ", ".join(f"{row.goal} ({row.leftover:.0%})" for row in goals.itertuples())
    text = "Other places for the goal, at which the controls leave more of the mdp relation."
    return Page(
        sections=[Section("Better goals", text, table=goals.round(3))],
        details=[f"The controls would leave more of mdp with the goal at {better}."],
    )


def _decoys_section(decoys: pd.DataFrame) -> Section:
    names = list(decoys.decoy.unique())
    scores = decoys[["similarity", "effect"]].fillna(0).to_numpy()
    limits = scores.min(initial=0) - 0.1, scores.max(initial=1) + 0.1
    plots = plots_by(decoys, ["relation"], "{}", _decoys, names, limits)
    chart = Chart("decoys", plots, (1.5, 0.14 * len(names)), columns=3)
    table = decoys[sorted(decoys.columns.drop("holds_it"), key=lambda name: name == "reason")]
    return Section("How decoy codes score", DECOYS, chart, table.round(2), folded=True)


def _decoys(rows: pd.DataFrame, names: list[str], limits: tuple[float, float], axes: Axes) -> None:
    y = rows.decoy.map(names.index)
    axes.axvline(0, **GUIDE)
    axes.plot(rows.similarity, y, "o", color=GREY, mfc="none", label="similarity")
    axes.plot(rows.effect, y, "s", color=colour(0), label="effect")
    axes.set_xlim(limits)
    down(axes, names, "similarity or effect", fontsize="small")


def _prediction(table: pd.DataFrame) -> Page:
    """What a value learner should show, by the exact solution."""
    wide = table.pivot_table("predicted", "advantage_learning", "relation", sort=False)
    if wide.empty:
        return Page(details=[Remark("The exact action values are the same in every state.")])
    plain, widest = (
        ", ".join(f"{relation} {similarity:z.2f}" for relation, similarity in row.items())
        for row in (wide.iloc[0], wide.iloc[-1])
    )
    answer = (
        f"The exact action values predict these similarities for a value learner: {plain}. With "
        f"advantage learning at α = {wide.index[-1]:g}: {widest}."
    )
    shown = wide.round(2).reset_index(names="α")
    chart = Chart("prediction", [Plot("Predicted similarity", _predicted, wide)], (3.2, 2.0))
    terms = ["similarity", "advantage learning"]
    section = Section("What a value learner should show", PREDICTION, chart, shown, terms)
    return Page(sections=[section], details=[answer])


def _predicted(wide: pd.DataFrame, axes: Axes) -> None:
    widening = 1 / (1 - wide.index)
    for relation, shade in relation_colours(wide).items():
        axes.plot(widening, wide[relation], "o-", color=shade, label=relation)
    axes.set(xscale="log", xlabel="advantage learning, α", ylabel="similarity")
    axes.set_xticks(widening, [f"{alpha:g}" for alpha in wide.index])
    axes.minorticks_off()
