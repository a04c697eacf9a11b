"""The parallel decodings, by the names that `generate()` takes."""

from .decoding import Decoding
from .easy_first import EASY_FIRST, MASK_REPEAT_EASY_FIRST
from .mask_predict import MASK_PREDICT, MASK_REPEAT_PREDICT, ONE_PASS

DECODINGS: dict[str, Decoding] = {
    "mask_repeat_predict": MASK_REPEAT_PREDICT,
    "mask_predict": MASK_PREDICT,
    "one_pass": ONE_PASS,
    "easy_first": EASY_FIRST,
    "mask_repeat_easy_first": MASK_REPEAT_EASY_FIRST,
}
