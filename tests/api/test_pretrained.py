"""Hugging Face's image models and text encoders, against calls made by hand."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

import symprobe
from symprobe import SymprobeError
from symprobe.api.domains import load_domain
from symprobe.api.language import LanguageModels
from symprobe.settings.probe import ProbeSettings


def test_an_image_model_gets_its_own_preprocessing(photos, tmp_path):
    torch.manual_seed(0)
    sizes = {"embedding_size": 4, "hidden_sizes": [8], "depths": [1], "layer_type": "basic"}
    config = transformers.ResNetConfig(**sizes, id2label=dict(enumerate(["cat", "dog", "eel"])))
    model = transformers.ResNetForImageClassification(config).eval()
    model.save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": 12, "image_std": [0.1, 0.2, 0.3]}'
    )
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    pictures = [Image.open(path) for path in photos.rglob("*.PNG")]
    pixels = processor(pictures, return_tensors="pt").pixel_values
    with torch.no_grad():
        gaps = model(pixels).logits - model(pixels.flip(-2)).logits
    options = {"generators": "flip-vertical", "layers": ["pooled"]}
    for outcome in (
        symprobe.probe(tmp_path, inputs=photos, **options),
        symprobe.probe(model, processor=processor, inputs=np.array(pictures), **options),
    ):
        assert outcome.residuals.name.tolist() == ["cat", "dog", "eel"]
        assert np.allclose(outcome.residuals.rms, gaps.square().mean(dim=0).sqrt(), atol=1e-5)
        assert "changed" in outcome.equivariance
    assert not any(part._forward_hooks for part in model.modules())
    with pytest.raises(SymprobeError, match="must be pictures"):
        symprobe.probe(tmp_path, inputs=np.eye(20), generators=np.negative)


def test_a_text_encoder_is_read_as_the_mean_over_its_tokens(tmp_path):
    words = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]", *"abcd"]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=9, **sizes))
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    prompts = ["a b c", "b", "c a", "d d a"]
    states = pd.DataFrame({"state": prompts, "prompt": prompts, "kind": list("xxyy")})
    settings = ProbeSettings()
    domain = load_domain(None, settings, states=states)
    found = [
        LanguageModels.given(*given, states, domain).read(["bert"], domain, settings)[0]
        for given in ((tmp_path, None), (model, tokenizer))
    ]
    assert model.training
    for row, prompt in enumerate(prompts):
        expected = model.eval().bert(**tokenizer(prompt, return_tensors="pt"))[0][0].mean(dim=0)
        for source in found:
            assert np.allclose(
                source.representations[0].layers["2"][row], expected.detach(), atol=1e-5
            )
