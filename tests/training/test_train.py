import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSeq2SeqLM, pipeline

from hf_nar.conversion.stock import convert_stock
from hf_nar.text.entries import Entry
from hf_nar.training import checkpoints
from hf_nar.training.optimizers import make_optimizer, orthogonalized
from hf_nar.training.recipe import Recipe, read_recipe
from hf_nar.training.run import hold_out
from hf_nar.training.start import apply_recipe, new_model, with_settings
from tests.launch import kill, run_recipe, start_recipe
from tests.tiny import PARALLEL_FAMILIES, parallel_model, stock_model, toy_pairs, word_tokenizer

CONFIGS = Path(__file__).parents[2] / "recipes" / "configs"


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)


def weights(folder):
    return load_file(folder / "model.safetensors")


def report(folder):
    return json.loads((folder / "training.json").read_text())


def test_a_run_learns_and_its_folder_translates(cli, training, corpus, tmp_path):
    *seen, unseen = toy_pairs(600, lengths=(2, 4))
    corpus.write_text("".join(f"{source}\t{target}\n" for source, target in seen))
    settings = (
        "batch_tokens=160 update_tokens=0 vocabulary=500 learning_rate=0.01 validate_every=40 save_half=True"
    )
    settings += " model.d_model=32 model.dropout=0 generation.length_beam_size=1"
    sets = [part for setting in settings.split() for part in ("--set", setting)]
    code, output, errors = cli("train", *training, *sets, "--steps", 200, "-o", tmp_path / "run")
    assert (code, output) == (0, ""), errors
    assert report(tmp_path / "run")["validation_bleu"] > 90
    assert {tensor.dtype for tensor in weights(tmp_path / "run").values()} == {torch.float16}
    translator = pipeline("translation", model=str(tmp_path / "run"))
    assert translator.model.dtype == torch.float32
    assert translator.model.generation_config.length_beam_size == 1
    assert translator(unseen[0]) == [{"translation_text": unseen[1]}]


@pytest.mark.parametrize(("start", "files_written"), [("cmlm", 1), ("disco", 2), ("glat", 3), ("stock", 4)])
def test_a_run_killed_as_it_saves_ends_as_an_unbroken_one(
    cli, training, model_folder, start, files_written, tmp_path, monkeypatch
):
    if start == "stock":
        (tmp_path / "tiny.toml").write_text(
            "steps = 6\nbatch_tokens = 64\nvalidate_every = 2\nwarmup_steps = 1"
        )
    training += ["--model", model_folder] if start == "stock" else ["--architecture", start]
    assert cli("train", *training, "-o", tmp_path / "unbroken")[0] == 0
    save, written = torch.save, []

    def failing_save(content, file):
        if len(written) == files_written:
            file.write(b"half a file")
            raise KeyboardInterrupt
        written.append(save(content, file))

    with monkeypatch.context() as patched:
        patched.setattr(torch, "save", failing_save)
        assert cli("train", *training, "-o", tmp_path / "broken")[0] == 130
    code, _, errors = cli("train", *training, "-o", tmp_path / "broken")
    assert code == 0
    assert ("Step 2," in errors) == (files_written < 2)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"), rtol=0, atol=0)


def test_two_processes_killed_and_resumed_end_as_an_unbroken_one(cli, training, tmp_path):
    # One process adds the same gradients in another order, and Adam magnifies rounding in those near zero.
    training += ["--architecture", "glat", "--steps", 24, "--set", "adam_epsilon=1e-4"]
    training += ["--set", "validate_every=4", "--set", "optimizer=adamw"]
    with start_recipe("train", *training, "-o", tmp_path / "two") as launcher:
        assert any(line.startswith("Step 4,") for line in launcher.stderr)
        kill(launcher)
    assert not (tmp_path / "two" / "model.safetensors").exists()
    errors = run_recipe("train", *training, "-o", tmp_path / "two")
    assert (errors.count("Step 4,"), errors.count("Step 24,"), errors.count("Saved ")) == (0, 1, 1)
    assert cli("train", *training, "-o", tmp_path / "one")[0] == 0
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), rtol=0, atol=1e-5)


def test_a_time_limit_saves_a_model_and_the_run_goes_on_later(cli, training, tmp_path):
    assert cli("train", *training, "--minutes", 1e-9, "-o", tmp_path / "run")[0] == 0
    assert report(tmp_path / "run")["averaged_steps"] == [1]
    assert AutoModel.from_pretrained(tmp_path / "run").tokenizer is not None
    assert cli("train", *training, "--steps", 7, "-o", tmp_path / "run")[0] == 0
    assert [done["step"] for done in report(tmp_path / "run")["history"]] == [1, 2, 4, 6, 7]


def test_the_best_checkpoints_are_kept_and_averaged(tmp_path):
    saved, history = checkpoints.Checkpoints(tmp_path, {}, keep=3), []
    for step, bleu in enumerate([5.0, 9.0, 1.0, 7.0, 8.0, 2.0], 1):
        history.append({"step": step, "bleu": bleu})
        saved.save({"weight": torch.tensor([step**2.0]), "count": torch.tensor(step)}, history)
    assert sorted(path.stem for path in tmp_path.glob("checkpoints/step-*")) == ["step-2", "step-4", "step-5"]
    mean = saved.average(checkpoints.best_steps(history, 3))
    assert (mean["weight"].item(), mean["count"].item()) == (15.0, 2)


def test_a_conversion_is_fine_tuned_with_its_prefix_and_frozen_parts(cli, corpus, stock, tmp_path):
    convert_stock(*stock("t5"), "cmlm", "en", "de").save_pretrained(tmp_path / "start")
    arguments = [corpus, "--src", "en", "--tgt", "de", "--model", tmp_path / "start", "--steps", 2]
    settings = ["--set", "freeze=['encoder']", "--set", "model.dropout=0.25"]
    assert cli("train", *arguments, *settings, "-o", tmp_path / "run")[0] == 0
    before, after = weights(tmp_path / "start"), weights(tmp_path / "run")
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"embed_tokens", "decoder", "copy_value", "length_head"}
    config = AutoModel.from_pretrained(tmp_path / "run").config
    assert (config.prefix, config.dropout) == ("to German: ", 0.25)


@pytest.mark.parametrize(
    ("start", "architecture"), [("cmlm", "disco"), ("cmlm", "ccan"), ("ccan", "glat"), ("stock", "glat")]
)
def test_a_model_is_the_start_of_another_architecture(
    cli, corpus, model_folder, start, architecture, tmp_path
):
    if start != "stock":
        model_folder = tmp_path / "start"
        parallel_model(start).save_pretrained(model_folder, tokenizer=word_tokenizer())
    arguments = [
        corpus,
        "--src",
        "en",
        "--tgt",
        "de",
        "--model",
        model_folder,
        "--architecture",
        architecture,
    ]
    assert cli("train", *arguments, "--steps", 1, "-o", tmp_path / "run")[0] == 0
    before, after = (AutoModelForSeq2SeqLM.from_pretrained(path) for path in (model_folder, tmp_path / "run"))
    assert after.config.model_type == architecture
    torch.testing.assert_close(after.lm_head.weight, before.lm_head.weight, rtol=0, atol=1e-4)


@pytest.mark.parametrize("start", ["stock", "cmlm"])
def test_model_settings_are_those_of_the_converted_model(cli, corpus, model_folder, start, tmp_path):
    if start != "stock":
        model_folder = tmp_path / "start"
        parallel_model(start).save_pretrained(model_folder, tokenizer=word_tokenizer())
    width = AutoModelForSeq2SeqLM.from_pretrained(model_folder).config.d_model
    command = ["train", corpus, "--src", "en", "--tgt", "de", "--model", model_folder, "-o", tmp_path / "run"]
    command += ["--architecture", "glat", "--steps", 1, "--set", "model.glance_end=0.125", "--set"]
    assert "model.d_model shapes a new model" in cli(*command, f"model.d_model={2 * width}")[2]
    assert "glat model has no setting radius" in cli(*command, "model.radius=2")[2]
    assert "model.dropout must be of type float" in cli(*command, "model.dropout=high")[2]
    assert cli(*command, f"model.d_model={width}")[0] == 0
    assert AutoModel.from_pretrained(tmp_path / "run").config.glance_end == 0.125


def test_a_model_learns_another_direction_only_when_told_to(cli, corpus, tmp_path):
    start = parallel_model("cmlm")
    start.config.update({"src_lang": "de", "tgt_lang": "en"})
    start.save_pretrained(tmp_path / "start", tokenizer=word_tokenizer())
    command = ["train", corpus, "--src", "en", "--tgt", "de", "--model", tmp_path / "start", "--steps", 1]
    command += ["-o", tmp_path / "run"]
    assert "translates de to en, not en to de" in cli(*command)[2]
    assert cli(*command, "--set=model.src_lang=en", "--set=model.tgt_lang=de")[0] == 0
    config = AutoModel.from_pretrained(tmp_path / "run").config
    assert (config.src_lang, config.tgt_lang) == ("en", "de")


def test_a_rate_factor_scales_the_step_of_its_part_alone(cli, corpus, stock, tmp_path):
    convert_stock(*stock("t5"), "cmlm", "en", "de").save_pretrained(tmp_path / "start")
    arguments = [corpus, "--src", "en", "--tgt", "de", "--model", tmp_path / "start", "--steps", 1]
    settings = ["warmup_steps=1", "learning_rate=1e-3", "rate_factors.embed_positions=20"]
    assert cli("train", *arguments, *(f"--set={one}" for one in settings), "-o", tmp_path / "run")[0] == 0
    # Both start at zero, and Adam's first step is as long as its rate.
    tables = [
        weights(tmp_path / "run")[f"decoder.embed_{name}.weight"] for name in ("positions", "remaining")
    ]
    assert [float(table.abs().max()) for table in tables] == pytest.approx([0.02, 0.001], rel=0.01)


def test_a_new_model_takes_a_stock_tokenizer(cli, training, model_folder, stock, tmp_path):
    assert cli("train", *training, "--tokenizer", model_folder, "-o", tmp_path / "run")[0] == 0
    model = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "run")
    assert model.tokenizer.get_vocab() == stock("marian")[1].get_vocab()
    assert model.config.vocab_size == len(model.tokenizer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--set stpes=3", "no setting stpes"),
        ("--set steps=many", "steps must be of type int"),
        ("--set schedule=inverse-sqrt", "must be one of linear, inverse_sqrt"),
        ("--set steps", "is not NAME=VALUE"),
        ("--set learning_rate=-1", "learning_rate cannot be -1"),
        ("--set model.widht=3", "no setting widht"),
        ("--set model.dropout=high", "model.dropout must be of type float"),
        ("--set generation.decoding=easy_first", "no decoding 'easy_first'"),
        ("--set freeze=['coder']", "Cannot freeze coder"),
        ("--set rate_factors.coder=2", "rate_factors names coder"),
        ("--set rate_factors.encoder=fast", "rate_factors.encoder must be a positive number"),
        ("--set vocabulary=10", "at least 300"),
        ("--set batch_tokens=1", "Every training pair is over 1 tokens"),
        ("--set learning_rate=1e30", "Try a lower learning_rate"),
        ("--architecture lstm", "must be one of cmlm"),
    ],
)
def test_a_mistake_gets_one_line(cli, training, arguments, message, tmp_path):
    code, _, errors = cli("train", *training, *arguments.split(), "-o", tmp_path / "run")
    assert (code, errors.count("\n")) == (1, 1)
    assert message in errors


def test_no_folder_is_trained_over(cli, training, corpus, model_folder, tmp_path):
    assert "holds other files" in cli("train", *training, "-o", tmp_path)[2]
    assert cli("train", *training, "-o", tmp_path / "run")[0] == 0
    before = weights(tmp_path / "run")
    assert "differs in seed." in cli("train", *training, "--set", "seed=1", "-o", tmp_path / "run")[2]
    assert (
        "differs in tokenizer"
        in cli("train", *training, "--tokenizer", model_folder, "-o", tmp_path / "run")[2]
    )
    corpus.write_text(corpus.read_text().replace("hund", "dackel"))
    assert "differs in training data" in cli("train", *training, "-o", tmp_path / "run")[2]
    torch.testing.assert_close(weights(tmp_path / "run"), before)


def test_held_out_sources_are_not_trained_on():
    pairs = [Entry(str(number), f"source {number % 100}", f"target {number}") for number in range(300)]
    kept, held = hold_out(pairs)
    assert (len(kept), len(held)) == (285, 5)
    assert not {pair.source for pair in kept} & {pair.source for pair in held}


@pytest.mark.parametrize("shape", [(3, 8, 32), (3, 32, 8)])
def test_muons_update_keeps_a_gradients_directions_and_evens_out_their_sizes(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.manual_seed(0)), full_matrices=False)
    sizes = left.mT @ orthogonalized(left * torch.logspace(0, -1.5, 8) @ right) @ right.mT
    torch.testing.assert_close(sizes, torch.eye(8).expand(3, 8, 8), rtol=0.35, atol=1e-4)


def test_muon_takes_nearly_the_same_step_in_bfloat16():
    steps = []
    for precision in ("no", "bf16"):
        model = new_model(Recipe(model={"d_model": 16, "ffn_dim": 32}), word_tokenizer(), "en", "de")
        matrix = model.decoder.layers[0].expand.weight
        before, matrix.grad = matrix.detach().clone(), torch.randn(32, 16, generator=torch.manual_seed(0))
        make_optimizer(model, Recipe(optimizer="muon", precision=precision)).step()
        steps.append(matrix.detach() - before)
    assert 1e-3 < (steps[1] - steps[0]).norm() / steps[0].norm() < 0.1


def test_the_schedules():
    linear = Recipe(steps=6, warmup_steps=2)
    assert [linear.rate_share(step) for step in range(1, 7)] == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert Recipe(schedule="inverse_sqrt", warmup_steps=4).rate_share(16) == 0.5
    timed = Recipe(steps=6, warmup_steps=2, schedule="timed")
    assert [timed.rate_share(4, time_left) for time_left in (0.9, 0.1)] == [0.75, 0.1]
    assert linear.rate_share(4, 0.1) == 0.75


def test_a_cmlm_starts_a_ctc_model_which_warns_of_a_narrow_canvas_and_saves_a_shortlist(
    cli, training, tmp_path, caplog
):
    model, tokenizer = parallel_model("cmlm", decoder_layers=1), word_tokenizer()
    model.save_pretrained(tmp_path / "cmlm", tokenizer=tokenizer)
    settings = "model.canvas_ratio=0.5 model.canvas_margin=0 shortlist=true generation.ranking=joint"
    sets = [part for setting in settings.split() for part in ("--set", setting)]
    start = "--model", tmp_path / "cmlm", "--architecture", "ctc"
    code, _, errors = cli("train", *training, *start, *sets, "--steps", 1, "-o", tmp_path / "run")
    assert code == 0, errors
    assert "model.canvas_ratio=0.9 would fit" in errors + caplog.text
    targets = tokenizer([target for _, target in toy_pairs(60)]).input_ids
    trained = AutoModel.from_pretrained(tmp_path / "run")
    assert trained.generation_config.shortlist == sorted({token for row in targets for token in row})
    assert not hasattr(trained, "length_head")


def test_a_starting_models_shortlist_gains_the_new_targets_tokens(cli, training, tmp_path):
    model, tokenizer = parallel_model("cmlm", decoder_layers=1), word_tokenizer()
    model.generation_config.shortlist = [old := tokenizer.convert_tokens_to_ids("house")]
    model.save_pretrained(tmp_path / "start", tokenizer=tokenizer)
    code, _, errors = cli(
        "train", *training, "--model", tmp_path / "start", "--steps", 1, "-o", tmp_path / "run"
    )
    assert code == 0, errors
    new = {token for row in tokenizer([target for _, target in toy_pairs(60)]).input_ids for token in row}
    assert old not in new
    assert AutoModel.from_pretrained(tmp_path / "run").generation_config.shortlist == sorted({old, *new})


TEACHERS = set(CONFIGS.glob("teacher*.toml"))


@pytest.mark.parametrize("path", sorted(TEACHERS), ids=lambda path: path.stem)
def test_a_teachers_configuration_suits_a_stock_model(path, tmp_path):
    recipe = read_recipe(path)
    model = with_settings(stock_model("t5", tmp_path)[0], recipe.model)
    apply_recipe(model, recipe)
    assert model.shared.weight.requires_grad == (not recipe.freeze)


@pytest.mark.parametrize("path", sorted(set(CONFIGS.glob("*.toml")) - TEACHERS), ids=lambda path: path.stem)
def test_every_configuration_makes_every_architecture(path):
    for architecture in ["ctc"] if read_recipe(path).architecture == "ctc" else PARALLEL_FAMILIES:
        recipe = read_recipe(path, [f"architecture={architecture}"])
        with torch.device("meta"):
            assert new_model(recipe, word_tokenizer(), "en", "de").config.model_type == architecture


def test_an_architectures_table_overrides_the_file_and_the_command_both():
    path = CONFIGS / "wmt14-en-de.toml"
    cmlm, glat = read_recipe(path), read_recipe(path, ["architecture=GLAT", "warmup_steps=7"])
    assert (cmlm.model["dropout"], cmlm.warmup_steps) == (0.3, 10_000)
    assert (glat.model["dropout"], glat.model["d_model"], glat.warmup_steps) == (0.1, 512, 7)
