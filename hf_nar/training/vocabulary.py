"""A new model's tokenizer: one that is trained to spell any text, or a part of a teacher's."""

import json
from collections import Counter
from collections.abc import Sequence

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerBase, PreTrainedTokenizerFast

_SPECIALS = {
    "bos_token": "<s>",
    "pad_token": "<pad>",
    "eos_token": "</s>",
    "unk_token": "<unk>",
    "mask_token": "<mask>",
}
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
_MIN_SIZE = 300
# No token spans a word and its punctuation, and each digit stands alone, so that numbers can be copied.
_WORD_OR_SIGN = r"▁?[\p{L}\p{M}]+|▁?[^▁\p{L}\p{M}]"


def train_tokenizer(texts: Sequence[str], size: int) -> PreTrainedTokenizerFast:
    """Train a BPE tokenizer with byte fallback. Nothing is normalised, so decoding gives the text back."""
    if size < _MIN_SIZE:
        raise ValueError(f"vocabulary must be at least {_MIN_SIZE}, since the bytes alone take 256.")
    characters: Counter[str] = Counter()
    for text in texts:
        characters.update(text)
    # Chosen here because the trainer breaks ties between characters at random.
    alphabet = ["▁", *(c for c, _ in characters.most_common((size - len(_BYTES)) // 2) if c not in " ▁")]
    learner = _with_model(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[*_SPECIALS.values(), *_BYTES],
        initial_alphabet=alphabet,
        limit_alphabet=len(alphabet),
        show_progress=False,
    )
    learner.train_from_iterator(texts, trainer)

    # Made anew, because the bytes must be ordinary tokens and the trainer can only add special ones.
    learnt = json.loads(learner.to_str())["model"]
    merges = [tuple(merge) for merge in learnt["merges"]]
    backend = _with_model(models.BPE(learnt["vocab"], merges, unk_token="<unk>", byte_fallback=True))
    backend.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(left=1)]
    )
    return _finished(backend)


def trim_tokenizer(
    tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], size: int
) -> PreTrainedTokenizerBase:
    """A tokenizer with the `size` tokens of `tokenizer` that `texts` use most, and its single characters.

    It splits a word as before if it has kept the word's tokens. Only a Unigram model, such as T5's, can lose
    tokens so, and any other tokenizer is returned whole.
    """
    whole = getattr(tokenizer, "backend_tokenizer", None)
    if whole is None or not isinstance(whole.model, models.Unigram):
        return tokenizer
    counts: Counter[str] = Counter()
    for word, count in Counter(word for text in texts for word in text.split()).items():
        for token in whole.encode(word, add_special_tokens=False).tokens:
            counts[token] += count
    kept, specials = {token for token, _ in counts.most_common(size)}, list(_SPECIALS.values())
    pieces = [
        (piece, score)
        for piece, score in json.loads(whole.to_str())["model"]["vocab"]
        if (piece in kept or len(piece) == 1) and piece not in specials
    ]
    backend = Tokenizer(
        models.Unigram([(token, 0.0) for token in specials] + pieces, specials.index("<unk>"))
    )
    for part in ("normalizer", "pre_tokenizer", "decoder"):
        setattr(backend, part, getattr(whole, part))
    return _finished(backend)


def _finished(backend: Tokenizer) -> PreTrainedTokenizerFast:
    backend.post_processor = processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", backend.token_to_id("</s>"))]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, model_input_names=["input_ids", "attention_mask"], **_SPECIALS
    )


def _with_model(model: models.BPE) -> Tokenizer:
    backend = Tokenizer(model)
    backend.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD_OR_SIGN), "isolated")
    return backend
