"""Plain answers against hand-made findings: each says what its verdict does, and no more."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.analysis.findings import collapse_notes
from symprobe.analysis.geometry.form import FORMS
from symprobe.analysis.verdict import MEANINGS
from symprobe.report.answers import further_details, key_numbers, plain_answers
from symprobe.report.render import merged
from symprobe.report.tables import lead_rows
from symprobe.support.remarks import Remark, about

USUAL = {
    **{"source": "net", "task": "maze", "condition": "", "stage": "trained", "measure": "cosine"},
    **{"layer": "fc", "relation": "mdp", "units": 64, "controls": "value|place"},
    **{"similarity": 0.6, "baseline": 0.0, "effect": 0.2, "low": 0.1, "high": 0.3},
    **{"p": 0.5, "p_adjusted": 1.0, "replicates": 1, "encoded_in": 0, "loud_share": 0.0},
    **{"form": "none", "confound": "", "follows": "", "cannot_tell": "", "learned": ""},
    "needs": "",
}


def summary(*rows):
    return pd.DataFrame([USUAL | row for row in rows])


def answer(*rows, **options):
    return " ".join(plain_answers(lead_rows(summary(*rows), **options)))


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        (
            {"verdict": "encoded", "form": "invariant", "learned": "yes"},
            "Layer fc of net encodes equivalence (20% of its variance). It treats equivalent "
            "states as the same, and keeps other states apart. Untrained copies show less of this.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "relation": "mirror", "learned": "no"},
            "Layer fc of net encodes mirror symmetry (20% of its variance). "
            "Untrained copies may show as much of this.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "relation": "hand", "controls": ""},
            "Layer fc of net encodes “hand” (20% of its variance).",
        ),
        (
            {"verdict": "confounded", "form": "invariant", "confound": "value", "high": 0.041}
            | {"cannot_tell": "value"},
            "At most 5% of the variance in layer fc of net is due to equivalence. It treats "
            "equivalent states as the same, but that is explained by value. This task cannot tell "
            "equivalence from value.",
        ),
        (
            {"verdict": "inconclusive", "learned": "yes", "needs": "trials"},
            "The data cannot tell whether layer fc of net encodes equivalence (up to 30% of its "
            "variance). More trials would help.",
        ),
        (
            {"verdict": "absent", "form": "equivariant", "relation": "mirror", "high": 0.02},
            "At most 2% of the variance in layer fc of net is due to mirror symmetry. It is "
            "instead equivariant: it tells a state from its image, and one rotation or reflection "
            "turns each into the other.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "effect": 1.4, "earlier_measure": True},
            "Layer fc of net encodes equivalence.",
        ),
        (
            {"verdict": "absent", "high": 0.3, "earlier_measure": True},
            "Layer fc of net was not found to encode equivalence.",
        ),
        (
            {"verdict": "absent", "high": 0.05, "loud_share": 0.4},
            "At most 5% of the variance in layer fc of net is due to equivalence. This leaves out "
            "a few loud units or states, with 40% of the variance.",
        ),
        (
            {"verdict": "confounded", "confound": "place", "high": 0.05},
            "At most 5% of the variance in layer fc of net is due to equivalence. Equivalent "
            "states look alike there, but that is explained by how near the states lie.",
        ),
        (
            {"verdict": "unidentifiable"},
            "Layer fc of net cannot be tested for equivalent states: the controls group the very "
            "same states.",
        ),
        (
            {"verdict": "unidentifiable", "units": 0, "similarity": np.nan},
            "Layer fc of net is the same in every state, so it cannot be tested.",
        ),
        (
            {"verdict": "unidentifiable", "similarity": np.nan},
            "There are no equivalent states on which to test layer fc of net.",
        ),
    ],
)
def test_a_finding_in_words(finding, words):
    assert answer(finding) == words


@pytest.mark.parametrize(
    ("verdict", "form"), list(itertools.product([*MEANINGS, ""], [*FORMS, "none"]))
)
def test_no_wording_is_stronger_than_its_verdict(verdict, form):
    text = answer({"verdict": verdict, "form": form})
    assert "<" not in text
    is_affirmed = text.startswith("Layer fc of net encodes") or "keeps other states apart" in text
    assert is_affirmed == ("20%" in text) == (verdict == "encoded")
    assert text.startswith("At most 30%") == (verdict in ("absent", "confounded"))
    assert ("is explained by" in text) == (verdict == "confounded")
    assert ("data cannot tell" in text) == (verdict == "inconclusive")
    assert "as the same" not in text or form in ("invariant", "coarser")


def test_the_finding_comes_before_the_bound():
    action = {"relation": "policy", "verdict": "encoded", "effect": 0.72}
    assert answer({"verdict": "absent", "high": 0.05}, action).startswith(
        "Layer fc of net encodes the action (72% of its variance). At most 5% is due to equivalence"
    )


def test_a_confound_is_named_with_its_share():
    rows = lead_rows(summary({"verdict": "confounded", "confound": "value", "high": 0.08}))
    shares = summary({"part": "value", "share": 0.85}, {"part": "place", "share": 0.1})
    assert plain_answers(rows, shares)[0].endswith("explained by value (85% of the variance).")


def test_only_all_layers_together_rule_a_relation_out():
    first, second = (
        {"layer": n, "verdict": "absent", "high": h} for n, h in [("a", 0.07), ("b", 0.02)]
    )
    assert (
        answer(first, second)
        == "At most 7% of the variance in any layer of net is due to equivalence."
    )
    faint = second | {"verdict": "inconclusive", "similarity": 0.1, "high": 0.4}
    assert answer(first, faint).endswith(
        "layer b of net encodes equivalence (up to 40% of its variance)."
    )
    assert answer(first, faint, layer="a").startswith(
        "At most 7% of the variance in layer a of net"
    )
    alike = first | {"verdict": "confounded", "form": "coarser", "high": 0.01}
    assert answer(alike, second).startswith(
        "At most 2% of the variance in any layer of net is due to equivalence. Equivalent states "
        "look alike in a, but"
    )
    assert answer(alike, faint).endswith("In b, equivalence is not ruled out (up to 40%).")
    assert "is instead equivariant" in answer(first | {"form": "equivariant"}, second)
    assert "any layer" not in answer(first | {"form": "equivariant"}, second)


def test_a_find_in_a_small_output_is_neither_the_answer_nor_hidden():
    hidden, output = {"verdict": "inconclusive"}, {"layer": "q", "verdict": "encoded", "units": 4}
    rows = lead_rows(summary(hidden, output))
    assert plain_answers(rows)[0].startswith("The data cannot tell whether layer fc of net")
    assert further_details(rows) == ["net encodes equivalence elsewhere: in q."]


def test_the_input_does_not_speak_for_the_network():
    seen = {"layer": "input", "verdict": "encoded", "form": "invariant"}
    assert answer(seen, {"verdict": "absent"}).startswith(
        "At most 30% of the variance in layer fc of net"
    )


def test_each_region_gets_its_own_answer():
    regions = {"layer": "CA1", "verdict": "encoded"}, {"layer": "PFC", "verdict": "inconclusive"}
    text = answer(*regions, regional={"net"})
    assert "Region CA1 of net encodes" in text and "cannot tell whether region PFC of net" in text


def test_many_sources_are_counted_and_the_open_cases_kept_apart():
    verdicts = ["absent"] * 3 + ["inconclusive"] * 2 + ["encoded"]
    rows = lead_rows(summary(*({"source": f"s{n}", "verdict": v} for n, v in enumerate(verdicts))))
    assert plain_answers(rows) == [
        "1 of 6 sources encodes equivalence: s5 (20% of its variance). In 2, the data cannot tell "
        "(at most 30% of the variance). In 3, there is little or none (at most 30% of the "
        "variance)."
    ]
    assert key_numbers(rows).iloc[0].tolist() == [
        *("s5 fc", "mdp", "0.60", "0.00", "0.20 [0.10, 0.30]", "encoded")
    ]


def test_a_collapsed_agent_gets_one_note():
    places = itertools.product(("fc1", "fc2"), ("0", "1"), (0, 500, 2000))
    findings = summary(
        *(
            {
                "layer": layer,
                "replicate": seed,
                "step": step,
                "units": 0 if step and seed == "1" else 9,
            }
            for layer, seed, step in places
        )
    )
    assert collapse_notes(findings) == [
        "net is constant across the states in the layers 'fc1', 'fc2', in 1 of 2 runs, at "
        "checkpoints from step 500 to 2,000."
    ]


def test_notes_are_merged_and_none_is_lost():
    stored = [f"Layer 'fc{n}' of a is constant at step {n}00." for n in range(5)]
    notes = ["a: 6 units.", "ab: 6 units.", "c: 7 units.", *stored, "a: 6 units."]
    expected = [["Each of a and ab: 6 units."], ["c: 7 units."], stored]
    assert merged(notes, ["a", "ab", "c"]) == expected


def test_a_remark_is_in_the_report_alone(tmp_path):
    notes = ["Give more trials.", about("rat", Remark("8 units were read."))]
    page = replace(symprobe.reduce("2x2"), arrays={}, notes=notes).save(tmp_path).read_text()
    stored = symprobe.Outcome.read(tmp_path)
    assert stored.notes == notes and all(note in page for note in notes)
    assert "Note: Give more trials." in str(stored) and "8 units" not in str(stored)


def test_a_count_of_single_units_is_no_census():
    outcome = symprobe.Outcome.read(Path(__file__).parents[1] / "format-2" / "probe-recording")
    assert "At least 1 of 8 single units" in str(outcome) and "misses many" in str(outcome)
    silent = {**outcome.tables, "cells": outcome.cells.assign(symmetric=False)}
    assert "None of 8 single units in recording was shown" in str(replace(outcome, tables=silent))


def test_an_answer_on_checkpoints_says_which_it_is_about():
    task, rng = symprobe.load_task("room-small"), np.random.default_rng(0)
    steps = [
        symprobe.Representation(task.space.states, {"fc": rng.normal(size=(15, 8))}, step=step)
        for step in (1, 2)
    ]
    assert str(symprobe.probe(*steps, task=task)).startswith("At the last checkpoint:")
    assert "checkpoint" not in str(symprobe.probe(steps[1], task=task))
