import pytest
import torch
from transformers import DataCollatorForSeq2Seq, Seq2SeqTrainer, Seq2SeqTrainingArguments

from tests.tiny import PARALLEL_FAMILIES, parallel_model, toy_pairs, word_tokenizer


def examples(pairs):
    tokenizer = word_tokenizer()
    return [dict(tokenizer(source, text_target=target)) for source, target in pairs]


def trainer(model, folder, data, **arguments):
    tokenizer = word_tokenizer()
    quiet = {"use_cpu": True, "save_strategy": "no", "report_to": [], "disable_tqdm": True}
    return Seq2SeqTrainer(
        model=model,
        args=Seq2SeqTrainingArguments(folder, **quiet, **arguments),
        train_dataset=data,
        data_collator=DataCollatorForSeq2Seq(tokenizer, model),
        processing_class=tokenizer,
    )


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_a_tiny_model_learns_a_toy_translation_task(family, tmp_path):
    pairs = toy_pairs(1050, lengths=(2, 4))
    unseen, seen = pairs[-50:], pairs[:-50]
    own = {"canvas_ratio": 1, "canvas_margin": 1} if family == "ctc" else {}
    model = parallel_model(
        family, d_model=32, ffn_dim=64, decoder_layers=1, dropout=0.0, init_std=0.05, **own
    )
    arguments = {
        "max_steps": 200 if family == "ctc" else 400,
        "learning_rate": 5e-3,
        "warmup_steps": 30,
        "per_device_train_batch_size": 32,
    }
    training = trainer(model, tmp_path, examples(seen), **arguments, predict_with_generate=True)
    training.train()
    # Word for word, a shortened translation is as probable as a whole one, so lengths must not compete.
    model.generation_config.length_beam_size = 1
    predictions = training.predict(examples(unseen)).predictions.clip(min=1)
    translations = word_tokenizer().batch_decode(predictions, skip_special_tokens=True)
    assert sum(text == target for text, (_, target) in zip(translations, unseen, strict=True)) >= 45

    # predict() leaves max_length=20 in the generation config, which must not cut a later output.
    if model.predicts_length:
        assert model.generate(torch.tensor([[5] * 30 + [2]])).shape[1] > 20


@pytest.mark.parametrize("family", PARALLEL_FAMILIES)
def test_gradient_accumulation_equals_one_large_batch(family, tmp_path):
    data = examples(toy_pairs(8, lengths=(4, 4)))
    for number, example in enumerate(data):
        hidden = {number % 4, (number + 1) % 4}
        example["decoder_input_ids"] = [
            4 if i in hidden else token for i, token in enumerate(example["labels"])
        ]

    def first_step(batch_size):
        arguments = {
            "per_device_train_batch_size": batch_size,
            "gradient_accumulation_steps": 8 // batch_size,
        }
        training = trainer(
            parallel_model(family, dropout=0.0), tmp_path, data, max_steps=1, logging_steps=1, **arguments
        )
        training.train()
        return [training.state.log_history[0][name] for name in ("loss", "grad_norm")]

    assert first_step(2) == pytest.approx(first_step(8), rel=1e-3)


def test_the_trainers_label_smoothing_is_refused_by_name(tmp_path):
    with pytest.raises(ValueError, match="label_smoothing_factor"):
        trainer(parallel_model("cmlm"), tmp_path, examples(toy_pairs(8)), label_smoothing_factor=0.1).train()
