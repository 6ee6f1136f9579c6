import copy

import numpy as np
import pytest
import torch

from symprobe import SymprobeError
from symprobe.llm.encoding import Encoded
from symprobe.llm.hidden_states import Reader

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


def lost(found, exact):
    """The error, as a share of what tells the prompts apart."""
    return np.linalg.norm(found - exact) / np.linalg.norm(exact - exact.mean(1, keepdims=True))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_weights_in_16_bits_are_read_as_in_float32(kind, dtype, untrained):
    own, shares_a_pass = ARCHITECTURES[kind]
    model, encoded = untrained(kind, vocab_size=50, **own).to(dtype), prompts(20)
    exact, _ = Reader(copy.deepcopy(model).float(), 1).read(encoded)
    reader = Reader(model, 8)
    assert lost(reader.read(encoded).states, exact) < 1e-4
    assert (8 in reader.tree_sizes) == shares_a_pass
    assert {weight.dtype for weight in model.parameters()} == {dtype}


def test_a_quantised_model_is_refused_if_rounding_hides_the_differences(untrained):
    model = untrained(vocab_size=50, initializer_range=0.02).bfloat16()
    model.config.quantization_config = {"quant_method": "awq"}
    start = np.random.default_rng(0).integers(3, 50, 400).tolist()
    distinct = Encoded([[*start, last] for last in range(3, 15)], [400] * 12, [])
    alike = Encoded([[*own, 7] for own in distinct.ids], [401] * 12, [])
    exact = Reader(copy.deepcopy(model).float(), 8)
    assert lost(Reader(model, 8).read(distinct).states, exact.read(distinct).states) < 0.1
    with pytest.raises(SymprobeError, match=r"bfloat16, whose rounding in layer \d is \d+%"):
        Reader(model, 8).read(alike)
    assert not model.get_input_embeddings()._forward_hooks


STREAMS = {
    "gemma3n_text": (
        {"num_key_value_heads": 2, "head_dim": 8, "num_kv_shared_layers": 0, "laurel_rank": 2}
        | {"vocab_size_per_layer_input": 50, "hidden_size_per_layer_input": 4},
        lambda hidden, position: hidden[:, 0, position],
    ),
    "deepseek_v4": (
        {"n_routed_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8}
        | {"q_lora_rank": 8, "o_lora_rank": 8, "o_groups": 1, "head_dim": 64, "index_n_heads": 2},
        lambda hidden, position: hidden[0, position],
    ),
}


@pytest.mark.parametrize("kind", STREAMS)
@pytest.mark.parametrize("batch_size", [1, 4])
def test_all_of_several_residual_streams_are_read(kind, batch_size, untrained):
    """With 4 streams, 4 prompts of 4 tokens leave no axis to be told by its size."""
    own, streams_at = STREAMS[kind]
    model = untrained(kind, vocab_size=50, **own).eval()
    ids = np.random.default_rng(0).integers(3, 50, (4, 4)).tolist()
    reader = Reader(model, batch_size)
    reader.tree_sizes.clear()
    for one in reader, Reader(model, batch_size):
        states, _ = one.read(Encoded(ids, [3] * 4, []))
        for row, tokens in enumerate(ids):
            with torch.no_grad():
                hidden = model(torch.tensor([tokens]), output_hidden_states=True).hidden_states
            assert np.allclose(states[0, row], streams_at(hidden[1], 3).flatten(), atol=1e-3)
            normed = model.base_model(torch.tensor([tokens])).last_hidden_state[0, 3].detach()
            assert np.allclose(states[1, row, :16], normed, atol=1e-3)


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
