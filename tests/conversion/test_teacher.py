import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from hf_nar.conversion.teacher import convert_to_teacher
from tests.tiny import PAIRS, parallel_model, word_tokenizer


def test_a_teacher_computes_what_the_cmlm_does_for_a_first_position():
    model = parallel_model("cmlm")
    inputs = word_tokenizer()([source for source, _ in PAIRS[:4]], padding=True, return_tensors="pt")
    inputs = {name: inputs[name] for name in ("input_ids", "attention_mask")}
    start = torch.full((4, 1), model.config.mask_token_id)
    ours, theirs = (
        one(**inputs, decoder_input_ids=start).logits for one in (model, convert_to_teacher(model))
    )
    torch.testing.assert_close(theirs, ours, atol=1e-4, rtol=1e-4)


def test_a_trained_teacher_distils_and_ranks_lengths(cli, tmp_path):
    model, corpus, run = parallel_model("cmlm"), tmp_path / "pairs.tsv", tmp_path / "run"
    model.save_pretrained(tmp_path / "start", tokenizer=word_tokenizer())
    corpus.write_text("".join(f"{source}\t{target}\n" for source, target in PAIRS))
    data = [corpus, "--src", "en", "--tgt", "de"]
    command = ["train", *data, "--architecture", "teacher", "--steps", 1, "-o", run]
    assert "name one with --model" in cli(*command)[2]
    assert cli(*command, "--model", tmp_path / "start")[0] == 0
    assert cli("distill", *data, "--model", run, "-o", tmp_path / "distilled.jsonl")[0] == 0
    assert len((tmp_path / "distilled.jsonl").read_text().splitlines()) == len(PAIRS)
    source, options = torch.tensor([[5, 6, 7, 2]]), {"return_dict_in_generate": True}
    ranked = model.generate(source, teacher=AutoModelForSeq2SeqLM.from_pretrained(run), **options)
    assert ranked.sequences_scores != model.generate(source, **options).sequences_scores


def test_other_layouts_are_refused(stock):
    for model in (stock("t5")[0], parallel_model("cmlm", normalize_before=False)):
        with pytest.raises(ValueError, match="trained here from scratch"):
            convert_to_teacher(model)
