"""Findings in plain words, which say as much as their verdicts and forms do, and no more.

The rows are those of `lead_rows`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symprobe.analysis.verdict import BOUNDS, MEANINGS, NO_VERDICT
from symprobe.report.page import Page, Results
from symprobe.report.tables import LAYER_KEYS, RULED_OUT, UNNAMED_LAYERS, layer_name
from symprobe.report.terms import MEASURE_NAMES, related_states, relation_noun
from symprobe.report.wording import LONG_NAME, capital, interval, joined, short
from symprobe.support.remarks import Remark

MAX_PARAGRAPHS = 4
NOTABLE = 0.25  # a share of the variance that is worth a mention
MIMICS = ("value", "depth")  # relations that are tested because they imitate a symmetry
WITH_SIZE = {"encoded", "uncontrolled", "inconclusive", *RULED_OUT}
# In a sentence, these stand for the layer and for the related states.
IT, STATES = "<it>", "<states>"
SAME = "<it> treats <states> as the same"
LEARNED = {
    "yes": "Untrained copies show less of this.",
    "no": "Untrained copies may show as much of this.",
}
CAUSES = {"place": "how near the states lie", "input": "how alike their inputs are"}
# What is said of some of many sources, for each verdict, from the firmest finding down.
TALLIES = {
    "encoded": "",
    "uncontrolled": "a code for place could explain it",
    "confounded": "<states> look alike, but the controls explain that",
    "inconclusive": "the data cannot tell",
    "absent": "there is little or none",
    "unreliable": "the data are too noisy to judge",
    "unidentifiable": "it cannot be tested",
    NO_VERDICT: "it is not judged",
}


def answer_page(results: Results, rows: pd.DataFrame, worded: Any = slice(None)) -> Page:
    """The answer in words, its numbers, and what qualifies them. `worded` picks rows for words."""
    words = plain_answers(rows[worded], results.tables.get("shares"))
    return Page(answer=words, table=key_numbers(rows), details=further_details(rows))


def plain_answers(rows: pd.DataFrame, shares: pd.DataFrame | None = None) -> list[str]:
    """A paragraph for each source or, of many, a count for each relation."""
    if (rows.relation == "mdp").any():  # these are left to the table, unless one was found
        found = rows.relation[rows.verdict == "encoded"]
        rows = rows[~rows.relation.isin(MIMICS) | rows.relation.isin(found)]
    rows = rows.assign(high=np.fmax(rows.high, rows.in_any_layer))
    subjects = rows.groupby(["label", "region"], sort=False)
    if len(subjects) > MAX_PARAGRAPHS:
        return [_tally(own) for _, own in rows.groupby("relation", sort=False)]
    parts = {} if shares is None else shares.groupby([*LAYER_KEYS, "part"]).share.sum().to_dict()
    return [_paragraph(own, parts) for _, own in subjects]


def precedence(row: Any) -> tuple[int, ...]:
    """What imitates a symmetry comes last. Of the rest, a find is first, and then a symmetry."""
    firmness = list(TALLIES).index(row.verdict)
    return row.relation in MIMICS, row.verdict != "encoded", row.relation == "policy", firmness


def _paragraph(rows: pd.DataFrame, parts: Mapping[Any, float]) -> str:
    """Each layer is named once, and the source only with the first."""
    by_layer = defaultdict(list)
    for row in sorted(rows.itertuples(), key=precedence):
        by_layer[_layer(row)].append(row)
    sentences: list[str] = []
    for layer, own in by_layer.items():
        subject = layer if sentences else f"{layer} of {short(own[0].label, LONG_NAME)}"
        for number, text in enumerate(filter(None, _sentences(own, parts))):
            sentences.append(capital(text.replace(IT, "it" if number else subject)))
    return " ".join(sentences)


def _layer(row: Any) -> str:
    if _is_any_layer(row):
        return "any layer"
    if row.layer in (row.source, *UNNAMED_LAYERS):
        return "the activity"
    return f"{'region' if row.region else 'layer'} {short(row.layer, LONG_NAME)}"


def _is_any_layer(row: Any) -> bool:
    return bool(row.in_any_layer >= 0) and _is_share(row)


def _is_share(row: Any) -> bool:
    """Earlier releases stored effects on another scale, so their findings get no size."""
    return not getattr(row, "earlier_measure", False)


def _sentences(rows: list[Any], parts: Mapping[Any, float]) -> Iterator[str]:
    """About one layer. Relations of which the same is true share a sentence."""
    kinds = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.verdict != "encoded"):
        kinds["absent" if row.verdict in RULED_OUT else row.verdict].append(row)
    # A relation that is encoded has had its size given, and need not have it again.
    sized = {row.relation for row in kinds.get("encoded", ())}
    for number, (verdict, own) in enumerate(kinds.items()):
        yield _finding(verdict, own, is_first=number == 0)
        alike = defaultdict(list)
        for row in own:
            part = row.source, row.task, row.condition, row.layer, row.confound
            for text in _qualifiers(row, 0 if row.confound in sized else parts.get(part, 0)):
                alike[text].append(related_states(row.relation))
        for text, states in alike.items():
            yield text.replace(STATES, joined(states, "or" if verdict not in WITH_SIZE else "and"))
    loud = rows[0].loud_share
    if loud > NOTABLE and _is_share(rows[0]) and kinds.keys() & WITH_SIZE:
        yield f"This leaves out a few loud units or states, with {loud:.0%} of the variance."
    for row in rows:
        if row.still_open and _is_share(row) and row.relation not in ("policy", *MIMICS):
            (high, layer), noun = row.still_open, relation_noun(row.relation)
            yield f"In {short(layer, LONG_NAME)}, {noun} is not ruled out (up to {_bound(high)})."


def _finding(verdict: str, rows: Sequence[Any], is_first: bool) -> str:
    """“Encodes” is said only of an effect that passed its test."""
    match verdict:
        case "encoded":
            return f"<it> encodes {joined(_with_sizes(rows))}."
        case "uncontrolled":
            return (
                f"<it> may encode {joined(_with_sizes(rows))}, but a code for place could look "
                "the same: it is not known how the states are laid out."
            )
        case "inconclusive":
            nouns = joined(_with_sizes(rows), "or")
            needs = joined(dict.fromkeys(row.needs for row in rows if row.needs))
            advice = f" More {needs} would help." if needs else ""
            return f"The data cannot tell whether <it> encodes {nouns}.{advice}"
        case "absent" if _is_share(rows[0]):
            whole = " of the variance in <it>" * is_first
            first, *others = ((_bound(row.high), relation_noun(row.relation)) for row in rows)
            further = "".join(f", and at most {high} to {noun}" for high, noun in others)
            return f"At most {first[0]}{whole} is due to {first[1]}{further}."
        case "absent":
            return f"<it> was not found to encode {joined(_with_sizes(rows), 'or')}."
        case "unreliable":
            return f"<it> is too noisy to judge: {MEANINGS['unreliable']}."
    return ""


def _with_sizes(rows: Sequence[Any]) -> Iterator[str]:
    for number, row in enumerate(rows):
        size = f"{row.effect:.0%}" if row.verdict == "encoded" else f"up to {_bound(row.high)}"
        size += "" if number else " of its variance"
        yield relation_noun(row.relation) + f" ({size})" * _is_share(row)


def _bound(share: float) -> str:
    """Rounded up, so that it stays one."""
    return f"{math.ceil(100 * share - 1e-6)}%"


def _qualifiers(row: Any, confound_share: float) -> Iterator[str]:
    """What there is to say of a finding, beyond its size."""
    match row.verdict:
        case "encoded" if row.form == "invariant":
            yield f"{SAME}, and keeps other states apart."
        case "confounded":
            where = f"in {short(row.layer, LONG_NAME)}" if _is_any_layer(row) else "there"
            likeness = SAME if row.form == "invariant" else f"<states> look alike {where}"
            cause = CAUSES.get(row.confound, relation_noun(row.confound, quoted=False))
            size = f" ({confound_share:.0%} of the variance)" if confound_share > NOTABLE else ""
            yield f"{likeness}, but that is explained by {cause or 'the controls'}{size}."
        case "inconclusive" if row.form == "invariant":
            yield f"{SAME}, but the controls may explain that."
        case "unidentifiable":
            yield _unidentifiable(row)
        case "unreliable":
            return
        case "":
            yield "<it> is not judged for <states>, since the actions are read from it."
            return
    if row.form == "equivariant":
        yield (
            f"<it> is {'also' if row.verdict == 'encoded' else 'instead'} equivariant: it tells a "
            "state from its image, and one rotation or reflection turns each into the other."
        )
    if row.verdict == "encoded" or row.form == "equivariant":
        yield LEARNED.get(row.learned, "")
    if row.cannot_tell:
        mimics = joined(row.cannot_tell.split("|"), "or")
        yield f"This task cannot tell {relation_noun(row.relation)} from {mimics}."


def _unidentifiable(row: Any) -> str:
    if row.units == 0:
        return "<it> is the same in every state, so it cannot be tested."
    if pd.isna(row.similarity) and row.measure == "cosine":
        return "There are no <states> on which to test <it>."
    if row.form in ("invariant", "coarser"):
        return f"{SAME}, but these states cannot separate that from the controls."
    return "<it> cannot be tested for <states>: the controls group the very same states."


def _tally(rows: pd.DataFrame) -> str:
    """One relation in many sources."""
    relation, is_share = rows.relation.iloc[0], _is_share(rows.iloc[0])
    found = rows[rows.verdict == "encoded"].sort_values("effect", ascending=False, kind="stable")
    among = f"{len(rows)} {'regions' if any(rows.region) else 'sources'}"
    sentences = [f"None of {among} was found to encode {relation_noun(relation)}."]
    if len(found):
        names = [
            short(f"{row.label} {row.region}".strip(), LONG_NAME)
            + f" ({row.effect:.0%}{'' if number else ' of its variance'})" * is_share
            for number, row in enumerate(found.itertuples())
        ]
        verb = "encodes" if len(found) == 1 else "encode"
        sentences = [f"{len(found)} of {among} {verb} {relation_noun(relation)}: {joined(names)}."]
    for verdict, words in TALLIES.items():
        if words and len(own := rows[rows.verdict == verdict]):
            if is_share and verdict in WITH_SIZE:
                words += f" (at most {_bound(own.high.max())} of the variance)"
            count = "each" if len(own) == len(rows) else len(own)
            sentences.append(f"In {count}, {words.replace(STATES, related_states(relation))}.")
    return " ".join(sentences)


def verdict_words(row: Any) -> str:
    return f"confounded by {row.confound}" if row.confound else str(row.verdict)


def key_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """The table that goes with `plain_answers`. Of many rows, the encoded ones come first."""
    if rows.label.nunique() > MAX_PARAGRAPHS:
        rows = rows.sort_values("verdict", key=lambda word: word != "encoded", kind="stable")
    return pd.DataFrame(
        {
            "layer": layer_name(row.label, row.layer),
            "relation": row.relation,
            MEASURE_NAMES[row.measure]: interval(row.similarity),
            "baseline": interval(row.baseline),
            "effect": interval(row.effect, row.low, row.high),
            "verdict": (verdict_words(row) or "–")
            + f", {row.form}" * (row.form not in ("none", "partial", "")),
        }
        for row in rows.itertuples()
    )


def further_details(rows: pd.DataFrame) -> list[str]:
    """Finds in other layers, and why a verdict is not what its numbers suggest.

    For many sources, the full table has all this.
    """
    sentences = []
    for row in rows.itertuples():
        noun, where = relation_noun(row.relation), layer_name(row.label, row.layer)
        if row.elsewhere and row.relation not in MIMICS:
            sentences.append(f"{row.label} encodes {noun} elsewhere: in {joined(row.elsewhere)}.")
        if row.verdict == "inconclusive" and row.p < BOUNDS.level <= row.p_adjusted:
            p = f"p is {row.p_adjusted:.2f} once corrected for all tests"
            sentences.append(Remark(f"For {noun} in {where}, {p}."))
        if row.replicates > 1 and (row.encoded_in > 0 or (row.verdict == "encoded" and row.form)):
            count = f"{row.encoded_in:.0f} of {row.replicates} replicates"
            sentences.append(Remark(f"Taken singly, {count} of {where} encode {noun}."))
    return sentences if rows.label.nunique() <= MAX_PARAGRAPHS else []
