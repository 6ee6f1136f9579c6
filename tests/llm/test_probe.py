from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
import torch

import symprobe
from symprobe import SymprobeError
from symprobe.analysis.representation import Representation
from symprobe.llm.encoding import encode_texts
from symprobe.llm.surface import controlled
from symprobe.probing import Probe
from symprobe.settings.analysis import AnalysisSettings
from symprobe.sources.source import Source
from symprobe.tasks.states import read_prompts, read_states


def table(rows):
    return pd.DataFrame(rows, columns=["state", "orbit", "prompt"])


# Rotations of a necklace keep its tokens, and nearly all of their order.
NECKLACES = table(
    ("".join(w), min("".join(w[k:] + w[:k]) for k in range(7)), "Beads: " + " ".join(w))
    for w in product("ab", repeat=7)
)
SUMS = table(
    (f"{a}+{b}", (a + b) % 5, wording.format(a, b))
    for a, b in product(range(6), repeat=2)
    for wording in ("{} + {} =", "What do you get from {} and {}?")
)


def verdicts(rows, tokenizer, codes):
    """`codes` makes layers from each prompt's tokens and from its class."""
    prompts, bare = read_prompts(rows), read_states(rows)
    ids = encode_texts(tokenizer, prompts.texts, chat=False).ids
    space, wording = controlled(bare, prompts, ids)
    classes = bare.relations["orbit"][[bare.index[state] for state in prompts.states]]
    probe = Probe(AnalysisSettings())
    for name, code in codes(ids, classes).items():
        found = Representation(prompts.states, {"0": code}, name, trials=list(map(str, wording)))
        probe.add(Source([found], space))
    return probe.outcome("probe").summary.set_index("source").verdict.to_dict()


def summed(features, seed=0):
    rng = np.random.default_rng(seed)
    vectors = {one: rng.normal(size=64) for own in features for one in own}
    return np.array([sum(vectors[one] for one in own) for own in features])


def test_surface_codes_are_not_encoded_and_a_symmetric_one_beneath_them_is(tokenizer):
    def codes(ids, classes):
        bag, bigrams = summed(ids), summed([list(pairwise(i)) for i in ids], 1)
        return {
            "bag": bag,
            "tanh": np.tanh(bag - bag.mean(axis=0)),
            "bigrams": bigrams,
            "symmetric": bigrams + summed(classes[:, None], 2),
        }

    found = verdicts(NECKLACES, tokenizer, codes)
    assert found.pop("symmetric") == "encoded" and set(found.values()) == {"confounded"}


@pytest.mark.parametrize("written", [" ".join, "".join])
def test_a_relation_that_is_the_bag_itself_cannot_be_told_from_it(written, tokenizer):
    rows = table(("".join(w), "".join(sorted(w)), written(w)) for w in product("ant", repeat=4))
    found = verdicts(rows, tokenizer, lambda _, classes: {"bag": summed(classes[:, None])})
    assert found == {"bag": "unidentifiable"}


def test_a_relation_that_capitals_give_away_cannot_be_told_from_them(tokenizer):
    words = ["".join(letters) for letters in product("bcdfgm", "aeio", "nt")]
    groups = np.random.default_rng(0).integers(2, size=len(words))
    rows = table(
        (word, str(group), f"Say {word.title() if group else word}:")
        for word, group in zip(words, groups, strict=True)
    )
    found = verdicts(rows, tokenizer, lambda _, classes: {"case": summed(classes[:, None])})
    assert found == {"case": "unidentifiable"}


def test_wordings_that_differ_far_more_than_states_hide_nothing(tokenizer):
    def codes(ids, classes):
        return {"code": 10 * summed([[own[-1]] for own in ids]) + summed(classes[:, None], 1)}

    assert verdicts(SUMS.sample(frac=1, random_state=0), tokenizer, codes) == {"code": "encoded"}


def test_a_folder_and_a_loaded_model_give_the_same(command, untrained, tokenizer):
    model = untrained()
    model.save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    SUMS.sample(frac=1, random_state=0).to_csv("sums.csv", sep=";")
    command("probe", "--model", "tiny", "--states", "sums.csv", "--out", "run")
    generator = torch.get_rng_state()
    loaded = symprobe.probe(model=model, tokenizer=tokenizer, states=SUMS).summary
    saved = pd.read_csv("run/summary.csv")
    assert saved.layer.tolist() == ["1", "2 normed"] and set(saved.source) == {"tiny"}
    assert np.allclose(saved.similarity, loaded.similarity, atol=1e-4)
    assert np.allclose(saved.ceiling, loaded.ceiling, atol=1e-4)
    assert "encoded" not in set(saved.verdict) and "tokens in place" in saved.controls[0]
    assert model.training and torch.equal(generator, torch.get_rng_state())


def test_a_task_brings_the_relations_and_states_without_a_prompt_are_named(untrained, tokenizer):
    cells = list(product(range(4), repeat=2))[1:]
    rows = pd.DataFrame({"state": f"x{x}y{y}", "prompt": f"At {x}, {y}"} for x, y in cells)
    outcome = symprobe.probe(model=untrained(), tokenizer=tokenizer, task="room-small", states=rows)
    assert {"mdp", "policy"} <= set(outcome.summary.relation)
    assert "1 of 15 states have no prompt" in " ".join(outcome.notes)


def test_prompts_keep_their_spaces_and_lines(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'State,Prompt\r\na," X|\r\nO "\r\nb,007\r\nc,NA\r\nb,007\r\n')
    assert read_prompts(tmp_path / "a.csv").texts == [" X|\nO ", "007", "NA"]


def test_a_prompt_column_that_sorts_states_into_classes_stays_a_labelling():
    rows = pd.DataFrame({"state": list("abcd"), "prompt": ["tone", "tone", "light", "light"]})
    assert read_states(rows).relations["prompt"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (None, "--model needs --states"),
        (SUMS.drop(columns="prompt").drop_duplicates(), "needs a header with 'state', 'prompt'"),
        (SUMS.drop(columns="orbit"), "no relation to test"),
        (SUMS.assign(prompt=SUMS.prompt.mask(SUMS.index == 3)), "line 5: .*'prompt' is empty"),
        (SUMS.assign(prompt=SUMS.prompt.str[:1]), "have the same prompt"),
        (SUMS.assign(style=["sum", "question"] * 36), "'style' differs between the prompts"),
    ],
)
def test_a_faulty_table_is_refused_before_the_model_is_fetched(rows, message):
    with pytest.raises(SymprobeError, match=message):
        symprobe.probe(model="./no such folder", states=rows)


def test_a_loaded_model_needs_its_own_tokenizer(untrained, tokenizer):
    with pytest.raises(SymprobeError, match="pass its tokenizer"):
        symprobe.probe(model=untrained(), states=SUMS)
    with pytest.raises(SymprobeError, match="Pass the model's own"):
        symprobe.probe(model=untrained(vocab_size=50), tokenizer=tokenizer, states=SUMS)
    with pytest.raises(SymprobeError, match="not a Linear"):
        symprobe.probe(model=torch.nn.Linear(2, 2), states=SUMS)
