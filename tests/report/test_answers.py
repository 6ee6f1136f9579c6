"""Plain answers against hand-made findings: each says what its verdict does, and no more."""

import itertools

import numpy as np
import pandas as pd
import pytest

from symprobe.analysis.collapse import collapse_notes
from symprobe.analysis.verdicts import FORMS, MEANINGS
from symprobe.report.answers import further_details, key_numbers, lead_rows, plain_answers
from symprobe.report.notes import merged

USUAL = {
    **{"source": "net", "task": "maze", "condition": "", "stage": "trained", "measure": "cosine"},
    **{"layer": "fc", "relation": "mdp", "units": 64, "controls": "value|place"},
    **{"similarity": 0.6, "baseline": 0.0, "effect": 0.1, "low": -0.1, "high": 0.3},
    **{"p": 0.5, "p_adjusted": 1.0, "replicates": 1, "encoded_in": 0, "loud_share": 0.0},
    **{"form": "none", "confound": "", "follows": "", "cannot_tell": "", "learned": ""},
}
BEYOND = "beyond what controls such as value and place explain"


def summary(*rows):
    return pd.DataFrame([USUAL | row for row in rows])


def answer(*rows, **options):
    return " ".join(plain_answers(lead_rows(summary(*rows), **options)))


@pytest.mark.parametrize(
    ("finding", "words"),
    [
        (
            {"verdict": "encoded", "form": "invariant", "learned": "yes"},
            "Layer fc of net treats equivalent states as the same, and keeps other states apart. "
            "This was learned.",
        ),
        (
            {"verdict": "encoded", "form": "invariant", "cannot_tell": "value"},
            "Layer fc of net treats equivalent states as the same, and keeps other states apart. "
            "This task cannot tell mdp from value.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "relation": "mirror", "learned": "no"},
            f"Layer fc of net groups mirror-image states {BEYOND}. "
            "This was not shown to be learned.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "relation": "hand", "controls": ""},
            "Layer fc of net groups states with the same “hand”.",
        ),
        (
            {"verdict": "confounded", "form": "coarser", "confound": "value", "follows": "value"},
            "Layer fc of net treats equivalent states as the same, but only because they have "
            "the same value.",
        ),
        (
            {"verdict": "confounded", "confound": "value"},
            "Layer fc of net makes equivalent states more alike than others, but the controls "
            "account for that, above all value.",
        ),
        (
            {"verdict": "inconclusive", "learned": "yes"},
            f"The data cannot tell whether layer fc of net groups equivalent states {BEYOND}.",
        ),
        (
            {"verdict": "absent", "form": "equivariant", "relation": "mirror"},
            "Layer fc of net shows no notable likeness between mirror-image states. "
            "The symmetry moves it rigidly: it is equivariant.",
        ),
        (
            {"verdict": "unidentifiable", "units": 0, "similarity": np.nan},
            "Layer fc of net is the same in every state, so it cannot be tested for equivalent "
            "states.",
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
    is_affirmed = "net groups" in text.replace("whether layer fc of net groups", "")
    assert (is_affirmed or "keeps other states apart" in text) == (verdict == "encoded")
    assert ("no notable" in text) == (verdict == "absent")
    assert ("account for" in text) == (verdict == "confounded")
    assert ("data cannot tell" in text) == (verdict == "inconclusive")
    assert "as the same" not in text or form in ("invariant", "coarser")


def test_only_all_layers_together_rule_a_relation_out():
    first, second = ({"layer": name, "verdict": "absent"} for name in ("a", "b"))
    assert answer(first, second).startswith("No layer of net shows a notable likeness")
    faint = second | {"verdict": "inconclusive", "similarity": 0.1}
    assert answer(first, faint).startswith("The data cannot tell whether any layer of net")
    assert answer(first, faint, layer="a").startswith("Layer a of net shows no notable")
    assert "equivariant" in answer(first | {"form": "equivariant"}, second)


def test_a_find_in_a_small_output_is_neither_the_answer_nor_hidden():
    hidden, output = {"verdict": "inconclusive"}, {"layer": "q", "verdict": "encoded", "units": 4}
    rows = lead_rows(summary(hidden, output))
    assert plain_answers(rows)[0].startswith("The data cannot tell whether layer fc of net")
    assert further_details(rows) == ["net, mdp in fc: the relation is encoded in q."]


def test_the_input_does_not_speak_for_the_network():
    seen = {"layer": "input", "verdict": "encoded", "form": "invariant"}
    assert answer(seen, {"verdict": "absent"}).startswith("Layer fc of net shows no notable")


def test_each_region_gets_its_own_answer():
    regions = {"layer": "CA1", "verdict": "encoded"}, {"layer": "PFC", "verdict": "inconclusive"}
    text = answer(*regions, regional={"net"})
    assert "Region CA1 of net groups" in text and "whether region PFC of net groups" in text


def test_many_sources_are_counted_and_the_open_cases_kept_apart():
    verdicts = ["absent"] * 3 + ["inconclusive"] * 2 + ["encoded"]
    rows = lead_rows(summary(*({"source": f"s{n}", "verdict": v} for n, v in enumerate(verdicts))))
    assert plain_answers(rows) == [
        "Equivalent states, in fc of each source. In 1 of 6 (s5), they are grouped beyond what "
        "the controls explain. In 2 of 6, the data cannot tell. In 3 of 6, they are not notably "
        "alike."
    ]
    assert key_numbers(rows).iloc[0].tolist() == [
        *("s5 fc", "mdp", "0.60", "0.00", "0.10 [-0.10, 0.30]", "encoded")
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
    assert [tuple(note) for note in merged(notes, ["a", "ab", "c"])] == [
        ("Each of a and ab: 6 units.", ()),
        ("c: 7 units.", ()),
        (stored[0], stored[1:]),
    ]
