import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer


@pytest.fixture(scope="session")
def tokenizer():
    return AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def untrained(tokenizer):
    """Makes a small model of any kind."""

    def make(kind="llama", **own):
        torch.manual_seed(0)
        size = {"vocab_size": len(tokenizer), "hidden_size": 16, "num_hidden_layers": 2}
        size |= {"num_attention_heads": 2, "initializer_range": 0.3, "intermediate_size": 32}
        size |= {"bos_token_id": 1, "eos_token_id": 2}
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **size | own))

    return make
