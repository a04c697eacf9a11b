import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import pipeline

from hf_nar.pipeline.backends.backend import Row
from hf_nar.pipeline.backends.parallel import ParallelBackend
from hf_nar.training.recipe import read_recipe
from hf_nar.training.start import apply_recipe
from tests.tiny import parallel_model

MODELS = Path(__file__).parents[1] / "examples" / "models"


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [
        ("cmlm", "Can you help me with my homework?", "Kannst du mir bei meinen Hausaufgaben helfen?"),
        ("glat", "I have 100 books.", "Ich habe 100 Bücher."),
    ],
)
def test_a_shipped_model_is_small_and_translates(family, source, target):
    folder = MODELS / f"{family}-en-de"
    assert sum(path.stat().st_size for path in folder.iterdir()) < 16_000_000
    translator = pipeline("translation", model=str(folder), device="cpu")
    assert (translator.model.config.model_type, translator.model.dtype) == (family, torch.float32)
    assert translator(["I don't know where my keys are.", source]) == [
        {"translation_text": "Ich weiß nicht, wo meine Schlüssel sind."},
        {"translation_text": target},
    ]


@pytest.mark.parametrize(
    ("source", "target"), [("I have books.", "Ich habe Bücher."), ("I have  books.", "Ich habe  Bücher.")]
)
def test_a_parallel_model_doubles_no_space_unless_its_source_does(monkeypatch, source, target):
    translator = pipeline("translation", model=str(MODELS / "glat-en-de"), device="cpu")
    written = Row(translator.tokenizer("Ich habe  Bücher.").input_ids)
    monkeypatch.setattr(ParallelBackend, "decode", lambda self, sources, *_: [[written]] * len(sources))
    assert translator(source) == [{"translation_text": target}]


RECIPES = sorted((MODELS.parents[1] / "recipes" / "configs").glob("*.toml"))


@pytest.mark.parametrize("path", [one for one in RECIPES if not re.search("ctc|drafter|teacher", one.stem)])
def test_every_recipe_saves_the_late_stop_where_it_applies(path):
    for family, variant in (("cmlm", "L"), ("glat", None)):
        model = parallel_model(family)
        apply_recipe(model, replace(read_recipe(path, [f"architecture={family}"]), freeze=[]))
        assert getattr(model.generation_config, "mask_repeat_variant", None) == variant
