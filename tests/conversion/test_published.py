"""An imported model computes and decodes as its reference does, and is an ordinary model otherwise."""

from functools import cache

import pytest
import torch
import transformers as hf

import hf_nar
from hf_nar.conversion.published import import_published
from tests import tiny
from tests.conversion.published import ARCHITECTURES, POSITIONS, Published

PRE_NORM = {"encoder_normalize_before": True, "decoder_normalize_before": True}
VARIANTS = {kind: (kind, {}) for kind in ARCHITECTURES} | {
    "two dictionaries": ("mask_predict", {"share_all_embeddings": False} | PRE_NORM),
    "one shared layer": ("disco", {"share_layers": True}),
    "length offset": ("fairseq", {"pred_length_offset": True, "decoder_learned_pos": True} | PRE_NORM),
    "glat with two dictionaries": ("glat", {"share_all_embeddings": False, "encoder_learned_pos": False}),
}
SOURCES, TARGETS = map(list, zip(*tiny.PAIRS[:4], strict=True))


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """imported(variant) gives the reference, and its import after saving and loading."""

    @cache
    def make(variant):
        kind, flags = VARIANTS[variant]
        reference, folder = Published(kind, **flags), tmp_path_factory.mktemp(kind)
        import_published(reference.write(folder)).save_pretrained(folder / "out")
        return reference, hf.AutoModel.from_pretrained(folder / "out")

    return make


def reference_ids(reference, text, symbols):
    ids = [reference.mask + 1 + symbols.index(word) for word in text.split()]
    return [0] * reference.is_fairseq + [*ids, 2]


@pytest.mark.parametrize("variant", VARIANTS)
def test_ids_and_logits_are_the_references(imported, variant):
    reference, model = imported(variant)
    batch = model.tokenizer(SOURCES, text_target=TARGETS, padding=True, return_tensors="pt")
    labels = batch.pop("labels")
    hidden = (torch.arange(labels.shape[1]) % 3 != 1) & (labels > 2)
    output = model(**batch, decoder_input_ids=labels.masked_fill(hidden, model.config.mask_token_id))
    start = int(reference.is_fairseq)
    for row, texts in enumerate(zip(SOURCES, TARGETS, strict=True)):
        source = reference_ids(reference, texts[0], reference.source_symbols)
        target = torch.tensor(reference_ids(reference, texts[1], reference.target_symbols))
        masked = hidden[row, : len(target) - start]
        target[start:][masked] = reference.mask
        expected = reference.logits(source, target.tolist())[start:][masked]
        torch.testing.assert_close(output.logits[row, hidden[row]], expected, atol=1e-4, rtol=0)
        lengths = reference.encode(source)[1]
        torch.testing.assert_close(
            output.length_logits[row, 1 : len(lengths)], lengths[1:], atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("variant", VARIANTS)
def test_mask_predict_gives_the_references_output(imported, variant):
    reference, model = imported(variant)
    options = {} if reference.kind == "glat" else {"decoding": "mask_predict", "num_iterations": 5}
    batch = model.tokenizer(SOURCES[:3], padding=True, return_tensors="pt")
    output = model.generate(**batch, **options, length_beam_size=2, return_dict_in_generate=True)
    for text, row, score in zip(SOURCES, output.sequences.tolist(), output.sequences_scores, strict=False):
        source = reference_ids(reference, text, reference.source_symbols)
        expected_score, expected = reference.mask_predict(source, options.get("num_iterations", 1), beam=2)
        assert row == [*expected, 2] + [1] * (len(row) - len(expected) - 1)
        assert score.item() == pytest.approx(expected_score, abs=1e-4)


@pytest.mark.parametrize(
    ("kind", "model_type", "decoding", "passes", "beam"),
    [
        ("mask_predict", "cmlm", "mask_predict", 10, 5),
        ("ccan", "ccan", "mask_predict", 10, 5),
        ("disco", "disco", "easy_first", 10, 5),
        ("fairseq", "cmlm", "mask_predict", 10, 1),
        ("glat", "glat", "one_pass", None, 1),
    ],
)
def test_the_default_decoding_is_the_references(imported, kind, model_type, decoding, passes, beam):
    _, model = imported(kind)
    saved = model.generation_config.to_dict()
    assert model.config.model_type == model_type
    assert (saved["decoding"], saved.get("num_iterations"), saved["length_beam_size"]) == (
        decoding,
        passes,
        beam,
    )


@pytest.mark.parametrize("variant", ["mask_predict", "disco", "fairseq", "length offset"])
def test_the_length_loss_takes_the_references_class(imported, variant):
    reference, model = imported(variant)
    batch = model.tokenizer("red dog", text_target="rot hund baum", return_tensors="pt")
    output = model(**batch)
    assert output.loss_mask.tolist() == [[True, True, True, variant == "mask_predict"]]
    tokens = torch.nn.functional.cross_entropy(
        output.logits[output.loss_mask], batch["labels"][output.loss_mask], label_smoothing=0.1
    )
    length_class = 5 - 4 + 128 if variant == "length offset" else 4 + reference.is_fairseq
    torch.testing.assert_close(
        output.loss, tokens - 0.1 * output.length_logits[0].log_softmax(0)[length_class]
    )


@pytest.mark.parametrize("token", [2, 7])
def test_a_sequence_ends_once_whether_the_end_is_predicted_everywhere_or_nowhere(imported, token):
    _, model = imported("mask_predict")
    boost = 100 * torch.eye(model.config.vocab_size)[token]
    with model.lm_head.register_forward_hook(lambda _, inputs, logits: logits + boost):
        sequences = model.generate(**model.tokenizer("red dog", return_tensors="pt"), max_length=3)
    assert sequences.tolist() == [[2] if token == 2 else [7, 7, 2]]


def test_a_predicted_unknown_token_is_a_mask_again_in_fairseqs_layout(imported):
    _, model = imported("fairseq")
    boost = 100 * torch.eye(model.config.vocab_size)[3]
    with model.lm_head.register_forward_hook(lambda _, inputs, logits: logits + boost):
        output = model.generate(**model.tokenizer("red dog", return_tensors="pt"), output_passes=True)
    assert set(output.sequences[0, :-1].tolist()) == {3}
    assert output.pass_masks[:, 0, :-1].all()


def test_the_start_token_does_not_cost_the_longest_target_its_place(imported):
    _, model = imported("glat")
    assert model.config.max_position_embeddings == POSITIONS - 1
    batch = model.tokenizer("red", text_target="rot " * (POSITIONS - 2), return_tensors="pt")
    assert model(**batch).logits.shape[1] == POSITIONS - 1


@pytest.mark.parametrize("variant", ["two dictionaries", "disco", "fairseq", "glat"])
def test_a_memory_steers_it_from_raw_text_to_raw_text(imported, variant, tmp_path):
    _, model = imported(variant)
    pair = ('"red" %s dog.', '"rot" %s hund.')  # seven tokens
    hf_nar.Datastore.build(model, model.tokenizer, [pair], **tiny.LANGUAGES).save_pretrained(tmp_path)
    translator = hf.pipeline("translation", model=model, tokenizer=model.tokenizer)
    options = {"knn_config": hf_nar.KNNConfig(weight=1.0, k=1, gate=False), "length_beam_size": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "likeliest_lengths", lambda source, count: torch.tensor([[7]]))
        alone = translator('"red" %s dog .', length_beam_size=1)
        steered = translator('"red" %s dog .', memory=tmp_path, **options)
    assert alone[0]["translation_text"] != steered[0]["translation_text"] == pair[1]


@pytest.mark.parametrize("variant", ["two dictionaries", "disco", "glat"])
def test_the_trainer_fine_tunes_it(imported, variant, tmp_path):
    _, original = imported(variant)
    model = hf.AutoModelForSeq2SeqLM.from_pretrained(original.name_or_path)
    data = [model.tokenizer(source, text_target=target) for source, target in tiny.PAIRS[:4]]
    arguments = hf.Seq2SeqTrainingArguments(
        tmp_path, max_steps=4, learning_rate=1e-2, use_cpu=True, report_to=[], disable_tqdm=True
    )
    collator = hf.DataCollatorForSeq2Seq(model.tokenizer)
    hf.Seq2SeqTrainer(model, arguments, data_collator=collator, train_dataset=data).train()
    tuned = hf.AutoModel.from_pretrained(tmp_path / "checkpoint-4")
    assert tuned(**collator(data)).loss < original(**collator(data)).loss
    assert tuned.generation_config.decoding == original.generation_config.decoding
    assert tuned.tokenizer(SOURCES) == original.tokenizer(SOURCES)


def test_a_layout_must_suit_the_model():
    with pytest.raises(ValueError, match="layout must be one of"):
        hf_nar.DisCoConfig(layout="fairseq")
