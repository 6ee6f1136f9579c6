import numpy as np
import pytest
import torch

from symprobe import SymprobeError
from symprobe.llm.encoding import Encoded
from symprobe.llm.reading import Reader

MAMBA = {"mamba_d_state": 4, "num_experts": 1, "use_mamba_kernels": False}
# Each with whether prompts may share a pass. GPT-Neo's window counts places, and not positions.
ARCHITECTURES = {
    "gpt2": ({}, True),
    "llama": ({}, True),
    "opt": ({"word_embed_proj_dim": 8, "ffn_dim": 32}, True),
    "mistral": ({"num_key_value_heads": 2, "sliding_window": 16}, False),
    "gpt_neo": ({"attention_types": [[["global", "local"], 1]], "window_size": 32}, False),
    "bloom": ({}, False),
    "mamba": ({"state_size": 4}, False),
    "jamba": (
        {"num_key_value_heads": 2, "attn_layer_period": 2, "attn_layer_offset": 1} | MAMBA,
        False,
    ),
}


def prompts(shared):
    """Of several lengths. Some begin alike, and one is the beginning of another."""
    rng = np.random.default_rng(0)
    start = rng.integers(3, 50, shared).tolist()
    ids = [start + rng.integers(3, 6, rng.integers(4, 8)).tolist() for _ in range(11)]
    ids.append(ids[0][:-1])
    return Encoded(ids, [len(own) - 1 - row % 2 for row, own in enumerate(ids)], [7, 9])


@pytest.mark.parametrize("shared", [0, 20])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_every_kind_of_model_is_read_as_in_a_plain_pass(kind, shared, untrained):
    own, shares_a_pass = ARCHITECTURES[kind]
    model, encoded = untrained(kind, vocab_size=50, **own), prompts(shared)
    reader = Reader(model, 8)
    states, logits = reader.read(encoded)
    assert model.training
    if shared or shares_a_pass:
        assert (8 in reader.tree_sizes) == shares_a_pass

    blocks = next(m for m in model.modules() if isinstance(m, torch.nn.ModuleList))
    seen = []
    blocks[0].register_forward_hook(lambda _, __, y: seen.append(y[0] if type(y) is tuple else y))
    for row, (ids, position) in enumerate(zip(encoded.ids, encoded.positions, strict=True)):
        with torch.no_grad():
            plain = model.eval()(torch.tensor([ids]), output_hidden_states=True)
        assert len(plain.hidden_states) == len(states) + 1 == 3
        last = plain.hidden_states[-1][0, position]
        assert np.allclose(states[0, row], seen[-1][0, position], atol=1e-3, rtol=1e-3)
        assert np.allclose(states[1, row, : len(last)], last, atol=1e-3)
        assert np.allclose(logits[row], plain.logits[0, -1, encoded.answers], atol=1e-3)


def test_a_model_that_forgets_its_cache_without_an_error_is_caught(untrained):
    model, encoded = untrained(vocab_size=50), prompts(20)
    right, _ = Reader(model, 8).read(encoded)
    model.register_forward_pre_hook(
        lambda _, inputs, named: (inputs, named | {"cache": None}), with_kwargs=True
    )
    reader = Reader(model, 8)
    assert np.allclose(reader.read(encoded).states, right, atol=1e-3)
    assert not reader.tree_sizes


def test_a_window_that_only_a_later_longer_prompt_reaches_is_caught(untrained):
    model = untrained("mistral", vocab_size=50, num_key_value_heads=2, sliding_window=64)
    reader = Reader(model, 8)
    reader.read(prompts(4))
    assert 8 in reader.tree_sizes
    reader.read(prompts(80))
    assert 8 not in reader.tree_sizes


def test_a_prompt_that_is_too_long_is_refused(untrained):
    with pytest.raises(SymprobeError, match="27 tokens, and the model takes 16"):
        Reader(untrained("gpt2", vocab_size=50, n_positions=16), 8).read(prompts(20))
