import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers as hf

from hf_nar.fast.loop import LeanLoop
from hf_nar.pipeline.drafter import ParallelDrafter
from hf_nar.pipeline.setup import Setup
from recipes import drafter as recipe
from tests import tiny
from tests.tiny import LANGUAGES, PAIRS

SOURCES = [PAIRS[0][0], PAIRS[1][0] + " dog", "zzz", "old " + PAIRS[2][0]]
SHORT = {"max_new_tokens": 12}


def untrained(family="ctc", **settings):
    model = tiny.parallel_model(family, **LANGUAGES | settings)
    model.tokenizer = tiny.word_tokenizer()
    return model


def translator(model, tokenizer, **options):
    return hf.pipeline("translation", model=model, tokenizer=tokenizer, **LANGUAGES | SHORT | options)


def teacher_output(model, setup, sources):
    inputs = setup.codec.tokenizer(
        [setup.codec.prefix + s for s in sources], padding=True, return_tensors="pt"
    )
    options = setup.codec.generate_options | SHORT | {"num_beams": 1, "early_stopping": False}
    end = setup.codec.end_id
    rows = model.generate(**inputs.to(model.device), **options)[:, 1:].tolist()
    return [row[: row.index(end) + 1] if end in row else row for row in rows]


def verified(setup, drafter, batch_size):
    """The loop's greedy output in float32, and its number of passes."""
    codec = setup.codec
    options = codec.generate_options | {"num_beams": 1, "max_length": SHORT["max_new_tokens"] + 1}
    propose = None if drafter is None else ParallelDrafter(drafter, setup)
    loop = LeanLoop(setup.model, codec, None, None, options, exact=True, propose=propose)
    batches = [SOURCES[start : start + batch_size] for start in range(0, len(SOURCES), batch_size)]
    return [best for texts in batches for best, *_ in loop(codec.encode_sources(texts), texts)], loop.passes


@pytest.fixture(scope="module")
def teacher(stock):
    """A T5 that has learnt the toy language a little, so that it writes words and then ends."""
    model, tokenizer = pickle.loads(pickle.dumps(stock("t5")))
    sources, targets = zip(*PAIRS, strict=True)
    fit(model.eval(), tokenizer, ["to German: " + source for source in sources], targets, 80)
    return model, tokenizer


def fit(model, tokenizer, sources, targets, steps):
    batch = tokenizer(list(sources), text_target=list(targets), padding=True, return_tensors="pt")
    labels = batch.labels.masked_fill(batch.labels == tokenizer.pad_token_id, -100)
    optimizer = torch.optim.Adam(model.parameters(), 2e-2)
    for _ in range(steps):
        optimizer.zero_grad()
        model(batch.input_ids, batch.attention_mask, labels=labels).loss.backward()
        optimizer.step()


def distilled_from(teacher, tokenizer):
    setup = Setup.of(*teacher, "en", "de")
    student = untrained(vocab_size=len(tokenizer), d_model=32, init_std=0.02, label_smoothing=0.0)
    student.tokenizer = tokenizer
    fit(
        student,
        tokenizer,
        SOURCES,
        map(setup.codec.decode_target, teacher_output(teacher[0], setup, SOURCES)),
        80,
    )
    return student


@pytest.fixture(scope="module")
def student(teacher):
    return distilled_from(teacher, tiny.word_tokenizer())


@pytest.fixture(scope="module")
def folders(teacher, student, tmp_path_factory):
    root = tmp_path_factory.mktemp("drafting")
    for part in teacher:
        part.save_pretrained(root / "teacher")
    student.save_pretrained(root / "drafter")
    return root / "teacher", root / "drafter"


@pytest.mark.parametrize("family", ["t5", "marian_separate", "bart", "mbart", "nllb"])
@pytest.mark.parametrize("architecture", ["ctc", "glat", "cmlm"])
def test_no_drafter_changes_greedy_output_in_float32(stock, family, architecture):
    setup = Setup.of(*stock(family), "en", "de")
    expected = teacher_output(setup.model, setup, SOURCES)
    assert verified(setup, untrained(architecture), 1)[0] == expected
    assert verified(setup, untrained(architecture), 4)[0] == expected


@pytest.mark.parametrize("vocabulary", ["the teacher's", "another"])
def test_a_distilled_drafter_saves_passes(teacher, student, vocabulary):
    if vocabulary == "another":
        tokenizer = tiny.word_tokenizer()
        tokenizer.add_tokens(["unheard-of"])
        student = distilled_from(teacher, tokenizer)
    setup = Setup.of(*teacher, "en", "de")
    (drafted, fewer), (plain, more) = verified(setup, student, 1), verified(setup, None, 1)
    assert drafted == plain == teacher_output(setup.model, setup, SOURCES)
    assert fewer <= len(SOURCES) + 2 < more / 2


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_beams": 3},
        {"num_beams": 3, "num_return_sequences": 2},
        {"memory": PAIRS[:8]},
        {"memory": PAIRS[:8], "glossary": {"dog": "katze"}},
    ],
    ids=["greedy", "beams", "two results", "memory", "glossary"],
)
def test_the_pipeline_writes_what_it_writes_without_a_drafter(teacher, student, options):
    expected = translator(*teacher, **{"num_beams": 1} | options)(SOURCES)
    assert translator(*teacher, drafter=student, **options)(SOURCES) == expected


def test_a_drafter_makes_greedy_search_the_default(teacher, student):
    drafter = ParallelDrafter(student, Setup.of(*teacher, "en", "de"))
    given = [
        {},
        {"num_beams": None},
        {"num_beams": 3},
        {"generation_config": hf.GenerationConfig(num_beams=2)},
    ]
    assert [drafter.added_to(options)["num_beams"] for options in given] == [1, 1, 3, 2]


def test_a_pipeline_loads_its_drafter_and_uses_it(teacher, folders, monkeypatch):
    calls, draft = [], ParallelDrafter.__call__
    monkeypatch.setattr(ParallelDrafter, "__call__", lambda *given: calls.append(given) or draft(*given))
    pipe = translator(*teacher, drafter=folders[1])
    assert pickle.loads(pickle.dumps(pipe))(SOURCES[0]) == pipe(SOURCES[0], drafter=None, num_beams=1)
    calls.clear()
    pipe(SOURCES[0]), pipe(SOURCES[1])
    assert len(calls) >= 2
    assert len({drafter for drafter, _ in calls}) == 1


def test_a_drafter_is_read_once_whatever_each_call_changes(teacher, folders, tmp_path):
    pipe = translator(*teacher, drafter=shutil.copytree(folders[1], tmp_path / "drafter"))
    shutil.rmtree(tmp_path / "drafter")
    for options in ({"memory": PAIRS[:2]}, {"prefix": "old "}):
        assert pipe(SOURCES[2], **options) == pipe(SOURCES[2], **options, drafter=None, num_beams=1)


def test_threads_may_name_a_drafter_at_once(teacher, folders):
    pipe = translator(*teacher)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda source: pipe(source, drafter=folders[1])[0], SOURCES))
    assert found == pipe(SOURCES, num_beams=1)


def test_a_source_may_be_too_long_for_the_drafter(teacher):
    source = " ".join(["dog"] * 20)
    drafted = translator(*teacher, drafter=untrained(max_position_embeddings=8))(source)
    assert drafted == translator(*teacher, num_beams=1)(source)


def test_what_cannot_be_drafted_is_named(teacher, student, stock):
    bare = tiny.parallel_model("ctc")
    for models, options, message in [
        (teacher, {"drafter": untrained(tgt_lang="fr")}, "drafter does not suit.*en to fr, not en to de"),
        (teacher, {"drafter": teacher[0]}, "must be a parallel model"),
        (teacher, {"drafter": bare}, "no tokenizer"),
        (teacher, {"drafter": student, "do_sample": True}, "does not support do_sample"),
        (stock("fsmt"), {"drafter": student}, "does not support this FSMT"),
        ((student, student.tokenizer), {"drafter": student}, "for an autoregressive model"),
    ]:
        with pytest.raises(ValueError, match=message):
            translator(*models, **options)(SOURCES)


@pytest.mark.parametrize("mode", [[], ["--no-fast"]], ids=str)
def test_translate_takes_a_drafter(cli, folders, tmp_path, mode):
    (tmp_path / "in.txt").write_text("\n".join(SOURCES[:2]))
    command = "translate", tmp_path / "in.txt", "--model", folders[0], "--src", "en", "--tgt", "de", *mode
    assert cli(*command, "--drafter", folders[1])[:2] == (0, cli(*command, "--beams", 1)[1])
    code, _, errors = cli(*command, "--drafter", tmp_path / "missing")
    assert code == 1
    assert "No such model folder" in errors


def test_evaluate_compares_with_and_without_a_drafter(cli, folders, tmp_path):
    (tmp_path / "test.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in PAIRS[:2]))
    given = "--model", folders[0], "--drafter", folders[1], "--src", "en", "--tgt", "de", "--no-fast"
    assert cli("evaluate", tmp_path / "test.tsv", *given, "--json", tmp_path / "out.json")[0] == 0
    systems = json.loads((tmp_path / "out.json").read_text())["systems"]
    assert list(systems) == ["num_beams=1", f"drafter={folders[1]}"]
    plain, drafted = systems.values()
    assert plain["translations"] == drafted["translations"]
    assert (plain["mode"], drafted["mode"]) == ("generate", "exact")


def test_the_recipe_goes_from_source_text_to_a_drafter(teacher, folders, tmp_path):
    (tmp_path / "sources.txt").write_text("\n".join(source for source, _ in PAIRS))
    sizes = [f"--set=model.{size}" for size in ("d_model=16", "encoder_layers=1", "decoder_layers=1")]
    given = [tmp_path / "sources.txt", "--model", folders[0], "--src=en", "--tgt=de", "-o", tmp_path / "made"]
    arguments = recipe.make_parser().parse_known_args([*map(str, given), *sizes, "--spliced=1", "--steps=2"])
    assert recipe.make_drafter(*arguments) == 0
    assert (
        len(PAIRS) < json.loads((tmp_path / "made" / "training.json").read_text())["pairs"] <= 2 * len(PAIRS)
    )
    drafted = translator(*teacher, drafter=tmp_path / "made")(SOURCES)
    assert drafted == translator(*teacher, num_beams=1)(SOURCES)
