"""Mending what stock tokenizers do with a character that their vocabulary lacks."""

import copy
import json
from weakref import WeakKeyDictionary

from tokenizers import decoders, models
from transformers import PreTrainedTokenizerBase

from ..text.spelling import UNKNOWN

_IN_NO_VOCABULARY = "\U0010fffd"

_mended: WeakKeyDictionary[PreTrainedTokenizerBase, PreTrainedTokenizerBase] = WeakKeyDictionary()


def reading_unknowns(tokenizer: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase:
    """The tokenizer, or a mended copy if it takes unknown characters for the end of the text.

    T5's class has 2 as the unknown's id in any vocabulary, and in MADLAD's that is </s>.
    """
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None or not isinstance(backend.model, models.Unigram) or tokenizer.unk_token_id is None:
        return tokenizer
    if tokenizer.eos_token_id not in tokenizer(_IN_NO_VOCABULARY, add_special_tokens=False)["input_ids"]:
        return tokenizer
    if tokenizer not in _mended or len(_mended[tokenizer]) != len(tokenizer):
        pieces = list(map(tuple, json.loads(backend.to_str())["model"]["vocab"]))
        has_bytes = backend.token_to_id("<0x00>") is not None
        mended = _mended[tokenizer] = copy.deepcopy(tokenizer)
        mended.backend_tokenizer.model = models.Unigram(pieces, tokenizer.unk_token_id, has_bytes)
        mended.backend_tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), backend.decoder])
    return _mended[tokenizer]


def decode_with_unknowns(tokenizer: PreTrainedTokenizerBase, ids: list[int]) -> str:
    """The text of `ids`, with UNKNOWN for each unknown token and the spaces round it as they were written."""
    if tokenizer.is_fast:
        return tokenizer.decode(ids, clean_up_tokenization_spaces=False).replace(tokenizer.unk_token, UNKNOWN)
    # After a special token Marian's adds a space, and M2M100's drops one.
    tokens = tokenizer.convert_ids_to_tokens(ids)
    return tokenizer.convert_tokens_to_string(
        [UNKNOWN if one == tokenizer.unk_token else one for one in tokens]
    )
