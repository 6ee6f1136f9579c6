"""Plain answers against hand-made findings: each says what its verdict does, and no more."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import symprobe
from symprobe.analysis.findings import collapse_notes
from symprobe.analysis.geometry.form import FORMS
from symprobe.analysis.verdict import MEANINGS
from symprobe.report.answers import further_details, key_numbers, lead_rows, plain_answers
from symprobe.report.notes import merged
from symprobe.support.remarks import Remark, about

USUAL = {
    **{"source": "net", "task": "maze", "condition": "", "stage": "trained", "measure": "cosine"},
    **{"layer": "fc", "relation": "mdp", "units": 64, "controls": "value|place"},
    **{"similarity": 0.6, "baseline": 0.0, "effect": 0.2, "low": 0.1, "high": 0.3},
    **{"p": 0.5, "p_adjusted": 1.0, "replicates": 1, "encoded_in": 0, "loud_share": 0.0},
    **{"form": "none", "confound": "", "follows": "", "cannot_tell": "", "learned": ""},
    "needs": "",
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
            "20% of layer fc of net is equivalence. It treats equivalent states as the same, and "
            "keeps other states apart. This was learned.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "relation": "mirror", "learned": "no"},
            f"20% of layer fc of net is mirror symmetry. It groups mirror-image states {BEYOND}. "
            "This was not shown to be learned.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "relation": "hand", "controls": ""},
            "20% of layer fc of net is “hand”. It groups states with the same “hand”.",
        ),
        (
            {"verdict": "confounded", "form": "invariant", "confound": "value", "high": 0.041}
            | {"cannot_tell": "value"},
            "At most 5% of layer fc of net is equivalence. It treats equivalent states as the "
            "same, but that is explained by value. This task cannot tell mdp from value.",
        ),
        (
            {"verdict": "inconclusive", "learned": "yes", "needs": "trials"},
            "Up to 30% of layer fc of net could be equivalence. More trials would help to settle "
            "whether it groups equivalent states.",
        ),
        (
            {"verdict": "absent", "form": "equivariant", "relation": "mirror", "high": 0.02},
            "At most 2% of layer fc of net is mirror symmetry. The symmetry moves it rigidly: it "
            "is equivariant.",
        ),
        (
            {"verdict": "encoded", "form": "partial", "effect": 1.4, "earlier_measure": True},
            f"Layer fc of net groups equivalent states {BEYOND}.",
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
    is_affirmed = "It groups" in text or "keeps other states apart" in text
    assert is_affirmed == text.startswith("20%") == (verdict == "encoded")
    assert text.startswith("At most 30%") == (verdict in ("absent", "confounded"))
    assert ("explained by" in text) == (verdict == "confounded")
    assert ("data cannot tell" in text) == (verdict == "inconclusive")
    assert "as the same" not in text or form in ("invariant", "coarser")


def test_one_sentence_gives_the_sizes_of_all_relations():
    action = {"relation": "policy", "verdict": "encoded", "effect": 0.72}
    assert answer({"verdict": "absent", "high": 0.05}, action).startswith(
        "72% of layer fc of net is the action, and at most 5% is equivalence."
    )


def test_only_all_layers_together_rule_a_relation_out():
    first, second = (
        {"layer": n, "verdict": "absent", "high": h} for n, h in [("a", 0.07), ("b", 0.02)]
    )
    assert answer(first, second) == "At most 7% of any layer of net is equivalence."
    faint = second | {"verdict": "inconclusive", "similarity": 0.1, "high": 0.4}
    assert answer(first, faint).startswith("Up to 40% of layer b of net could be")
    assert answer(first, faint, layer="a").startswith("At most 7% of layer a of net")
    assert "moves it rigidly" in answer(first | {"form": "equivariant"}, second)
    assert "any layer" not in answer(first | {"form": "equivariant"}, second)


def test_a_find_in_a_small_output_is_neither_the_answer_nor_hidden():
    hidden, output = {"verdict": "inconclusive"}, {"layer": "q", "verdict": "encoded", "units": 4}
    rows = lead_rows(summary(hidden, output))
    assert plain_answers(rows)[0].startswith("Up to 30% of layer fc of net")
    assert further_details(rows) == ["net, mdp in fc: the relation is encoded in q."]


def test_the_input_does_not_speak_for_the_network():
    seen = {"layer": "input", "verdict": "encoded", "form": "invariant"}
    assert answer(seen, {"verdict": "absent"}).startswith("At most 30% of layer fc of net")


def test_each_region_gets_its_own_answer():
    regions = {"layer": "CA1", "verdict": "encoded"}, {"layer": "PFC", "verdict": "inconclusive"}
    text = answer(*regions, regional={"net"})
    assert "20% of region CA1 of net is" in text and "of region PFC of net could be" in text


def test_many_sources_are_counted_and_the_open_cases_kept_apart():
    verdicts = ["absent"] * 3 + ["inconclusive"] * 2 + ["encoded"]
    rows = lead_rows(summary(*({"source": f"s{n}", "verdict": v} for n, v in enumerate(verdicts))))
    assert plain_answers(rows) == [
        "Equivalent states, in fc of each source. In 1 of 6 (s5), they are grouped beyond what "
        "the controls explain. In 2 of 6, the data cannot tell. In 3 of 6, they are not notably "
        "alike."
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
    assert [tuple(note) for note in merged(notes, ["a", "ab", "c"])] == [
        ("Each of a and ab: 6 units.", ()),
        ("c: 7 units.", ()),
        (stored[0], stored[1:]),
    ]


def test_a_remark_is_in_the_report_alone(tmp_path):
    notes = ["Give more trials.", about("rat", Remark("8 units were read."))]
    page = replace(symprobe.reduce("2x2"), arrays={}, notes=notes).save(tmp_path).read_text()
    stored = symprobe.Outcome.read(tmp_path)
    assert stored.notes == notes and all(note in page for note in notes)
    assert "Note: Give more trials." in str(stored) and "8 units" not in str(stored)
