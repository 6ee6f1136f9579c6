"""What a page of findings leads with: a row for each question, its plain answer and its numbers."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.findings import most_telling_of
from symprobe.analysis.representation import INPUT_LAYER
from symprobe.report.claims import (
    CONTROLS,
    IT,
    RELATED,
    claims,
    fine_print,
    omits_much,
    related_states,
    sizes,
)
from symprobe.report.lettering import short
from symprobe.report.wording import (
    MEASURE_NAMES,
    interval,
    joined,
    labelled,
    main_rows,
    verdict_words,
)

MAX_PARAGRAPHS, MAX_NAME = 4, 48
MIMICS = ("value", "depth")  # relations that are tested because they imitate a symmetry
UNNAMED_LAYERS = ("neurons", "activations")
# What is said of some of many sources, for each verdict, from the firmest finding down.
TALLIES = {
    "encoded": "they are grouped beyond what the controls explain",
    "uncontrolled": "they are alike, but place was not ruled out",
    "confounded": "they are alike, but the controls account for it",
    "inconclusive": "the data cannot tell",
    "absent": "they are not notably alike",
    "unreliable": "the data are too noisy to judge",
    "unidentifiable": "they cannot be tested",
    "": "they are not judged",
}


def lead_rows(
    summary: pd.DataFrame,
    layer: str | None = None,
    relations: Sequence[str] = (),
    regional: Collection[str] = (),
) -> pd.DataFrame:
    """A row of `summary` for each source and relation.

    Args:
        layer: The one to answer about. By default it is the most telling.
        relations: Only these, unless none of them was tested.
        regional: The sources whose layers are brain regions, each a question of its own.

    Returns:
        Those rows with `label`, `is_region`, `in_any_layer` (the most that the share could be
        in any layer, if it is absent in all of several) and `elsewhere` (the layers that are
        encoded, if this is not).
    """
    rows = labelled(main_rows(summary)).reset_index(drop=True)
    if rows.relation.isin(relations).any():
        rows = rows[rows.relation.isin(relations)]
    rows = rows.assign(is_region=rows.source.isin(regional))
    questions = defaultdict(list)
    for row in rows.itertuples():
        questions[row.label, row.layer if row.is_region else "", row.relation].append(row)
    chosen, bounds, elsewhere = [], [], []
    for own in questions.values():
        if not (asked := [row for row in own if layer in (None, row.layer)]):
            continue
        row = most_telling_of(asked)
        others = {o.layer: o.verdict for o in own if o.layer not in (INPUT_LAYER, row.layer)}
        encoded = [name for name, verdict in others.items() if verdict == "encoded"]
        chosen.append(row.Index)
        is_plain = layer is None and row.form in ("none", "")
        is_nowhere = is_plain and {row.verdict} == set(others.values()) == {"absent"}
        bounds.append(
            max(o.high for o in own if o.layer != INPUT_LAYER) if is_nowhere else math.nan
        )
        elsewhere.append([] if row.verdict == "encoded" else encoded)
    return rows.loc[chosen].assign(in_any_layer=bounds, elsewhere=elsewhere)


def plain_answers(rows: pd.DataFrame) -> list[str]:
    """A paragraph for each source of `lead_rows` or, of many, a count for each relation."""
    if (rows.relation == "mdp").any():  # these are left to the table, unless one was found
        found = rows.relation[rows.verdict == "encoded"]
        rows = rows[~rows.relation.isin(MIMICS) | rows.relation.isin(found)]
    subjects = rows.groupby([rows.label, rows.layer.where(rows.is_region, "")], sort=False)
    if len(subjects) > MAX_PARAGRAPHS:
        return [_tally(own) for _, own in rows.groupby("relation", sort=False)]
    paragraphs = [_paragraph(list(own.itertuples())) for _, own in subjects]
    return _name_controls(paragraphs, rows)


def precedence(row: Any) -> tuple[bool, int]:
    """Symmetries come before what imitates them, and then what was found before what was not."""
    return row.relation in MIMICS, list(TALLIES).index(row.verdict)


def _paragraph(rows: list[Any]) -> str:
    """For each layer, first the sizes. Relations of which the same is true share a sentence."""
    by_subject = defaultdict(list)
    for row in sorted(rows, key=precedence):
        by_subject[_subject(row)].append(row._replace(high=np.fmax(row.high, row.in_any_layer)))
    sentences = []
    for subject, own in by_subject.items():
        alike: dict[str, list[Any]] = defaultdict(list)
        for row in own:
            for template in claims(row):
                alike[template].append(row)
        texts = [sizes(sorted(own, key=lambda row: row.verdict != "encoded"))]
        for template, about in alike.items():
            is_negative = about[0].verdict not in ("encoded", "uncontrolled", "confounded")
            states = [related_states(row.relation) for row in about]
            texts.append(template.replace(RELATED, joined(states, "or" if is_negative else "and")))
        for number, text in enumerate(filter(None, texts)):
            text = text.replace(IT, "it" if number else subject)
            sentences.append(text[0].upper() + text[1:])
    return " ".join(sentences)


def _name(row: Any) -> str:
    return short(row.label, MAX_NAME)


def _subject(row: Any) -> str:
    layer = _layer(row)
    return f"{layer} (apart from its loudest units or states)" if omits_much(row) else layer


def _layer(row: Any) -> str:
    if row.in_any_layer >= 0 and not getattr(row, "earlier_measure", False):
        return f"any layer of {_name(row)}"
    if row.layer in (row.source, *UNNAMED_LAYERS):
        return f"the activity in {_name(row)}"
    return f"{'region' if row.is_region else 'layer'} {short(row.layer, MAX_NAME)} of {_name(row)}"


def _name_controls(paragraphs: list[str], rows: pd.DataFrame) -> list[str]:
    """The first mention gives two examples, of those that every finding was controlled for."""
    used = [own.split("|") for own in rows.controls if own]
    common = [name for name in used[0] if all(name in own for own in used)] if used else []
    first = f"controls such as {joined(common[:2])}" if common else "the controls"
    text = "\n".join(paragraphs).replace(CONTROLS, first, 1)
    return text.replace(CONTROLS, "the controls").splitlines()


def _tally(rows: pd.DataFrame) -> str:
    names = rows.label.where(~rows.is_region, rows.label + " " + rows.layer).map(short)
    states = related_states(rows.relation.iloc[0])
    where = ", in the most telling layer of each source"
    if rows.is_region.any() or (rows.layer == rows.source).all():
        where = ""
    elif rows.layer.nunique() == 1:
        where = f", in {short(rows.layer.iloc[0])} of each source"
    sentences = [f"{states[0].upper()}{states[1:]}{where}."]
    for verdict, words in TALLIES.items():
        if len(own := names[rows.verdict == verdict]):
            which = f" ({joined(list(own), most=3)})" if verdict == "encoded" else ""
            sentences.append(f"In {len(own)} of {len(rows)}{which}, {words}.")
    return " ".join(sentences)


def key_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """The table that goes with `plain_answers`. Of many rows, the encoded ones come first."""
    if rows.label.nunique() > MAX_PARAGRAPHS:
        rows = rows.sort_values("verdict", key=lambda word: word != "encoded", kind="stable")
    measure = MEASURE_NAMES[rows.measure.iloc[0]] if len(rows) else "similarity"
    found = list(rows.itertuples())
    return pd.DataFrame(
        {
            "layer": [_place(row) for row in found],
            "relation": [row.relation for row in found],
            measure: [interval(row.similarity) for row in found],
            "baseline": [interval(row.baseline) for row in found],
            "effect": [interval(row.effect, row.low, row.high) for row in found],
            "verdict": [_verdict_and_form(row) for row in found],
        }
    )


def _place(row: Any) -> str:
    return str(row.label if row.layer == row.source else f"{row.label} {row.layer}")


def _verdict_and_form(row: Any) -> str:
    words = verdict_words(row) or "–"
    return words if row.form in ("none", "partial", "") else f"{words}, {row.form}"


def further_details(rows: pd.DataFrame) -> list[str]:
    """What qualifies the rows of `key_numbers`. For many sources, the full table has it."""
    sentences = []
    for row in rows.itertuples():
        clauses = fine_print(row)
        if row.elsewhere:
            clauses.append(f"the relation is encoded in {joined(row.elsewhere)}")
        if clauses:
            sentences.append(f"{row.label}, {row.relation} in {row.layer}: {'; '.join(clauses)}.")
    return sentences if rows.label.nunique() <= MAX_PARAGRAPHS else []
