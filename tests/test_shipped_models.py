from pathlib import Path

import torch
from transformers import pipeline

import hf_nar

FOLDER = Path(__file__).parents[1] / "examples" / "models" / "cmlm-en-de"


def test_the_cmlm_is_small_and_translates():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 16_000_000
    translator = pipeline("translation", model=str(FOLDER), device="cpu")
    assert isinstance(translator.model, hf_nar.CMLMForConditionalGeneration)
    assert translator.model.dtype == torch.float32
    assert translator(["I don't know where my keys are.", "Can you help me with my homework?"]) == [
        {"translation_text": "Ich weiß nicht, wo meine Schlüssel sind."},
        {"translation_text": "Kannst du mir bei meinen Hausaufgaben helfen?"},
    ]
