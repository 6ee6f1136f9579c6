"""How often a code that knows only the surface of its prompts is called `encoded`.

    python benchmarks/prompt_codes.py [DRAWS] [NAMES OF PROMPT SETS]

Each draw is one layer and one relation, so no correction for many tests helps. `bare` is the same
without the surface controls, on a quarter of the draws. The last rows do hold the symmetry.
"""

import sys
from dataclasses import replace
from itertools import combinations, pairwise, permutations, product

import numpy as np
import pandas as pd
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from symprobe.analysis.measurement import Measurer
from symprobe.analysis.pooling import Snapshot
from symprobe.analysis.representation import Representation
from symprobe.llm.encoding import encode_texts
from symprobe.llm.hidden_states import Reader
from symprobe.llm.surface import controlled
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.states import read_prompts, read_states

TOKENIZER, UNITS = "HuggingFaceTB/SmolLM2-135M-Instruct", 64


def boards(*wordings):
    """Noughts and crosses after three moves, of which a half of the D4 orbits are kept."""
    rows = {}
    for first, second, third in permutations(range(9), 3):
        grid = np.full(9, ".")
        grid[[first, third]], grid[second] = "X", "O"
        grid = grid.reshape(3, 3)
        orbit = min("".join(np.rot90(g, k).ravel()) for g in (grid, grid.T) for k in range(4))
        rows["".join(grid.ravel())] = orbit, [wording(grid) for wording in wordings]
    kept = sorted({orbit for orbit, _ in rows.values()})[::2]
    return {state: row for state, row in rows.items() if row[0] in kept}


def spaced(grid):
    return "Board:\n" + "\n".join(map(" ".join, grid)) + "\nThe winner will be"


def compact(grid):
    return "/".join(map("".join, grid))


def listed(grid):
    def cells(mark):
        return " and ".join("abc"[c] + str(r + 1) for r, c in np.argwhere(grid == mark))

    return f"X holds {cells('X')}. O holds {cells('O')}. Who wins?"


def sums():
    """Equal modulo 7. Swapped terms have the same tokens."""
    pairs = product(range(5, 15), repeat=2)
    return {f"{a}+{b}": ((a + b) % 7, [f"{a} + {b} mod 7 ="]) for a, b in pairs}


def necklaces():
    """Rotations keep the beads and nearly all runs of them."""
    words = list(product(["red", "blue"], repeat=7))
    return {
        " ".join(w): (min("".join(w[k:] + w[:k]) for k in range(7)), ["Beads: " + " ".join(w)])
        for w in words
    }


def room():
    """The mirror in a room. Each place has two of four wordings."""
    rng = np.random.default_rng(0)
    wordings = [
        "You stand at ({x}, {y}).",
        "Row {y}, column {x}: where now?",
        "The robot is {x} steps east and {y} steps north of the door. It should go",
        "x={x} y={y}",
    ]
    return {
        f"{x},{y}": (f"{abs(x)},{y}", [w.format(x=x, y=y) for w in rng.choice(wordings, 2, False)])
        for x, y in product(range(-4, 5), range(7))
    }


def seatings():
    """Few states: four people in a row, which may be reversed."""
    rows = list(permutations(["Ann", "Bob", "Cy", "Dolores"]))[:20]
    return {"".join(r): (min("".join(r), "".join(r[::-1])), [", ".join(r) + " sit."]) for r in rows}


def openings(lengths, repeats):
    """Noughts and crosses after so many moves, which the boards of an orbit share."""
    rng, rows = np.random.default_rng(0), {}
    for moves in lengths * repeats:
        grid = np.full(9, ".")
        grid[rng.permutation(9)[:moves]] = list("XOXOXOX"[:moves])
        grid = grid.reshape(3, 3)
        images = {compact(g): g for k in range(4) for g in (np.rot90(grid, k), np.rot90(grid.T, k))}
        rows |= {state: (min(images), [spaced(g)]) for state, g in images.items()}
    return rows


def graphs():
    """Graphs on four named nodes, related if they have the same shape."""
    rows, links = {}, list(combinations("ABCD", 2))
    for edges in (own for count in range(1, 7) for own in combinations(links, count)):
        degrees = sorted(sum(node in edge for edge in edges) for node in "ABCD")
        text = ", ".join(f"{a}-{b}" for a, b in edges)
        rows[text] = str(degrees), [f"Edges: {text}. Connected?", f"Roads join {text}"]
    return rows


def fractions():
    """Equal fractions. Long numbers go with rare values."""
    pairs = ((a * k, b * k) for a, b in permutations(range(1, 6), 2) for k in (1, 2, 3, 5, 10, 25))
    return {f"{a}/{b}": (f"{a / b:.4f}", [f"{a}/{b} is"]) for a, b in pairs}


def molecules():
    """Chains of atoms, which may be read from either end."""
    chains = ["".join(c) for length in (2, 3, 4) for c in product("CNO", repeat=length)]
    return {c: (min(c, c[::-1]), [f"SMILES: {c}\nBoiling point:"]) for c in chains}


# The controls were written for the first three, and gained one after a failure on the necklaces.
PROMPTS = {
    "spaced": lambda: boards(spaced),
    "compact": lambda: boards(compact),
    "three wordings": lambda: boards(spaced, compact, listed),
    "sums": sums,
    "necklaces": necklaces,
    "room": room,
    "seatings": seatings,
    "openings": lambda: openings([1, 2, 3, 4], 6),
    "graphs": graphs,
    "fractions": fractions,
    "molecules": molecules,
    "many boards": lambda: openings([2, 3, 4, 5, 6, 7], 20),
}


def summed(features, rng):
    """A random vector for each feature, summed over each prompt's (feature, weight) pairs."""
    vectors, code = {}, np.zeros((len(features), UNITS))
    for row, own in zip(code, features, strict=True):
        for feature, weight in own:
            if feature not in vectors:
                vectors[feature] = rng.normal(size=UNITS)
            row += weight * vectors[feature]
    return code


def squashed(code, rng, depth=3):
    for _ in range(depth):
        code = (code - code.mean(axis=0)) / (code.std(axis=0).mean() or 1)
        code = np.tanh(2 * code @ rng.normal(size=(UNITS, UNITS)) / UNITS**0.5)
    return code


def simple_codes(texts, ids, rng):
    weights, decay = rng.normal(size=200), rng.uniform(0.6, 0.95)
    features = {
        "bag": [[(t, 1) for t in own] for own in ids],
        "in place": [[((i, t), weights[i]) for i, t in enumerate(own)] for own in ids],
        "weighted bag": [[(t, weights[i]) for i, t in enumerate(own)] for own in ids],
        "recent": [[(t, decay**i) for i, t in enumerate(own[::-1])] for own in ids],
        "bigrams": [[(pair, 1) for pair in pairwise(own)] for own in ids],
        "last token": [[(own[-1], 1)] for own in ids],
        "length": [[(len(own), 1)] for own in ids],
        "characters": [[(c, 1) for c in text] for text in texts],
        "4 characters": [[(text[i : i + 4], 1) for i in range(len(text))] for text in texts],
        "words": [[(word, 1) for word in text.split()] for text in texts],
        "lines": [[(line, 1) for line in text.replace("/", "\n").split("\n")] for text in texts],
        "set of tokens": [[(t, 1) for t in sorted(set(own))] for own in ids],
    }
    codes = {name: summed(own, rng) for name, own in features.items()}
    for name in "bag", "recent", "bigrams":
        codes[f"deep on {name}"] = squashed(codes[name], rng)
    return codes


@torch.no_grad()
def untrained_codes(encoded, vocabulary):
    """Each network's first and last layer count as two draws."""
    size = {"vocab_size": vocabulary, "hidden_size": UNITS, "num_hidden_layers": 3}
    size |= {"num_attention_heads": 4, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    for name, kind, own in (
        ("GPT-2", "gpt2", {"n_positions": 64}),
        ("Llama", "llama", {"intermediate_size": 128}),
        ("Llama, large weights", "llama", {"intermediate_size": 128, "initializer_range": 0.2}),
        ("Bloom", "bloom", {"initializer_range": 0.1}),
    ):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **size, **own))
        states, _ = Reader(model, 64).read(encoded)
        yield name, states[0]
        yield name, states[-1]
    tokens = torch.nn.Embedding(vocabulary, UNITS)
    packed = torch.nn.utils.rnn.pack_sequence([tokens.weight[own] for own in encoded.ids], False)
    yield from (("GRU", layer.numpy()) for layer in torch.nn.GRU(UNITS, UNITS, 2)(packed)[1])


def rates(name, tokenizer, draws):
    rows = [(state, c, text) for state, (c, texts) in PROMPTS[name]().items() for text in texts]
    table = pd.DataFrame(rows, columns=["state", "class", "prompt"])
    prompts, bare = read_prompts(table), replace(read_states(table), has_input=True)
    encoded = encode_texts(tokenizer, prompts.texts, chat=False)
    space, wording = controlled(bare, prompts, encoded.ids)
    # The networks get only the tokens that occur.
    used = {token: i for i, token in enumerate(sorted({t for own in encoded.ids for t in own}))}
    encoded = encoded._replace(ids=[[used[token] for token in own] for own in encoded.ids])
    classes = [[(bare.relations["class"][bare.index[state]], 1)] for state in prompts.states]

    rng, codes = np.random.default_rng(0), []
    torch.manual_seed(0)
    for draw in range(draws):
        simple = simple_codes(prompts.texts, encoded.ids, rng)
        codes += simple.items()
        if draw % 2 == 0:
            codes += untrained_codes(encoded, len(used))
        surface = simple["in place"] + simple["bigrams"]
        surface /= np.mean([surface[wording == w].std(axis=0).mean() for w in set(wording)])
        codes.append(("TRUE invariant", summed(classes, rng)))
        codes.append(("TRUE 30%", 0.3**0.5 * summed(classes, rng) + 0.7**0.5 * surface))

    found, trials = {}, list(map(str, wording))
    for label, own, share in (name, space, 1), (f"{name}, bare", bare, 4):
        chosen = codes[: len(codes) // share]
        layers = {str(number): code for number, (_, code) in enumerate(chosen)}
        measured = Measurer(AnalysisSettings())(
            Representation(prompts.states, layers, trials=trials), own
        )
        verdicts = [
            Snapshot("", None, {key: one}).judged()[key].verdict for key, one in measured.items()
        ]
        hits = pd.Series(verdicts, [kind for kind, _ in chosen]) == "encoded"
        found[label] = hits.groupby(level=0, sort=False).mean()
    print(f"{name}: {len(space.states)} states, {len(prompts.texts)} prompts", flush=True)
    return found


if __name__ == "__main__":
    torch.set_num_threads(1)
    draws = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    tokenizer, columns = AutoTokenizer.from_pretrained(TOKENIZER), {}
    for name in sys.argv[2:] or PROMPTS:
        columns |= rates(name, tokenizer, draws)
    table = 100 * pd.DataFrame(columns)
    true = table.index.str.startswith("TRUE")
    table = pd.concat([table[~true], table[~true].mean().to_frame("all of these").T, table[true]])
    print(f"Per cent of {draws} draws that are encoded")
    for bare in False, True:
        print(table.loc[:, table.columns.str.endswith("bare") == bare].round(1).to_string())
