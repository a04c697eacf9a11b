"""The public ways to extend the package, which docs/extending.md describes."""

import runpy
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

import hf_nar
from hf_nar.generation.decodings import DECODINGS
from tests.tiny import parallel_model

ROOT = Path(__file__).parents[1]
INPUT_IDS = torch.tensor([[5, 6, 7, 8, 2], [9, 10, 2, 1, 1]])
MODULE = """
import torch, hf_nar

class Settings{name}(hf_nar.CMLMConfig):
    {model_type}
    factor: float = 2.0

class {name}(hf_nar.CMLMForConditionalGeneration):
    config_class = Settings{name}

    def _add_modules(self):
        self.extra = torch.nn.Linear(self.config.d_model, self.config.d_model)

    def decode(self, tokens, visible, source):
        return self.config.factor * self.extra(super().decode(tokens, visible, source))
"""


@pytest.fixture(autouse=True)
def _own_decodings_only():
    before = dict(DECODINGS)
    yield
    DECODINGS.clear()
    DECODINGS.update(before)


def test_the_example(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    runpy.run_path("examples/own_ideas.py", run_name="__main__")
    said = dict(line.split(": ", 1) for line in capsys.readouterr().out.splitlines())
    assert said["FixedShareModel, below_half"] == "Mein Bruder hat ein neues Auto."
    assert said["From a draft"] == "Mein Bruder besitzt ein neues Auto."
    assert "Pass 3" in said
    assert "of 'Meine Schwester hat ein neues Auto.'" in said["Strongest neighbour"]


def test_rules_that_restate_mask_predict_give_its_output():
    def masks(state):
        left = state.free.sum(dim=1) * (state.max_passes - state.passes) // state.max_passes
        return state.least_likely(left.clamp(min=1))

    hf_nar.register_decoding("mine", masks)
    hf_nar.register_decoding("short", masks, lambda state: state.free.any(dim=1) & (state.passes == 2))
    model = parallel_model("cmlm")
    mine, theirs, short = (
        model.generate(INPUT_IDS, decoding=name, output_passes=True)
        for name in ("mine", "mask_predict", "short")
    )
    assert all(torch.equal(mine[field], theirs[field]) for field in theirs)
    assert short.num_passes.tolist() == [2, 2]


@pytest.mark.parametrize("fast", [False, True])
def test_a_rule_may_mask_nothing_and_cannot_mask_the_end(fast):
    model = parallel_model("cmlm")
    for answer in (torch.zeros_like, torch.ones_like):
        hf_nar.register_decoding("mine", lambda state, answer=answer: answer(state.free))
        mine, first = (model.generate(INPUT_IDS, decoding=name, fast=fast) for name in ("mine", "one_pass"))
        assert torch.equal(mine, first)


def test_mistakes_in_a_decoding_are_named(monkeypatch):
    model = parallel_model("cmlm")
    with pytest.raises(ValueError, match="the package's own"):
        hf_nar.register_decoding("mask_predict", lambda state: state.free)
    hf_nar.register_decoding("mine", lambda state: state.log_probs)
    with pytest.raises(ValueError, match=r"mask rule must return a tensor of torch\.bool"):
        model.generate(INPUT_IDS, decoding="mine")
    monkeypatch.setattr(type(model), "decodings", ("unheard_of", "mask_predict"))
    with pytest.raises(ValueError, match=r"'unheard_of' needs hf_nar\.register_decoding"):
        model.generate(INPUT_IDS)


@pytest.mark.parametrize(("name", "model_type"), [("Typed", 'model_type = "typed"'), ("Untyped", "")])
def test_a_subclass_loads_as_itself(name, model_type, tmp_path, monkeypatch):
    (tmp_path / f"own_{name}.py").write_text(MODULE.format(name=name, model_type=model_type))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    kind, parent = getattr(__import__(f"own_{name}"), name), parallel_model("cmlm")
    settings = {key: value for key, value in parent.config.to_dict().items() if key != "model_type"}
    model = kind(kind.config_class(**settings, factor=3.0)).eval()
    model.save_pretrained(tmp_path / "own")
    parent.save_pretrained(tmp_path / "parent")
    for trusted in (False, True):
        loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "own", trust_remote_code=trusted)
        assert (type(loaded), type(loaded.config)) == (kind, kind.config_class)
        assert torch.equal(
            loaded(INPUT_IDS, labels=INPUT_IDS).logits, model(INPUT_IDS, labels=INPUT_IDS).logits
        )
    assert type(AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "parent")) is type(parent)
    assert (f"from own_{name} import" in (tmp_path / "own" / "modeling_hf_nar.py").read_text()) == bool(
        model_type
    )


def test_a_subclass_that_is_not_imported_is_named(tmp_path, caplog):
    parallel_model("cmlm").save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace('    "CMLMForConditionalGeneration"', '"Elsewhere"'))
    AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert "saved by Elsewhere" in caplog.text


def test_a_registered_model_needs_a_name_of_its_own():
    with pytest.raises(ValueError, match="model_type of its own, not 'cmlm'"):
        hf_nar.register_model(type("Mine", (hf_nar.CMLMForConditionalGeneration,), {}))


@pytest.mark.parametrize("name", ["absent.py", "absent"])
def test_code_that_cannot_be_imported_is_one_line(name, cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    code, _, errors = cli("memory", "info", "store", "--import", name)
    assert (code, errors.count("\n"), name in errors) == (1, 1, True)
