from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import pipeline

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


RECIPES = sorted((MODELS.parents[1] / "recipes" / "configs").glob("*.toml"))


@pytest.mark.parametrize("path", [path for path in RECIPES if path.stem not in ("drafter", "teacher-gpu")])
def test_every_recipe_saves_the_late_stop_where_it_applies(path):
    for family, variant in (("cmlm", "L"), ("glat", None)):
        model = parallel_model(family)
        apply_recipe(model, replace(read_recipe(path, [f"architecture={family}"]), freeze=[]))
        assert getattr(model.generation_config, "mask_repeat_variant", None) == variant
