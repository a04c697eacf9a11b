"""The parallel decodings, by the names that `generate()` takes."""

from functools import partial

from .decoding import Decoding
from .easy_first import EASY_FIRST, MASK_REPEAT_EASY_FIRST
from .mask_predict import CTC, MASK_PREDICT, MASK_REPEAT_PREDICT, ONE_PASS
from .refinement import MaskRule, StopRule, refine

DECODINGS: dict[str, Decoding] = {
    "mask_repeat_predict": MASK_REPEAT_PREDICT,
    "mask_predict": MASK_PREDICT,
    "one_pass": ONE_PASS,
    "easy_first": EASY_FIRST,
    "mask_repeat_easy_first": MASK_REPEAT_EASY_FIRST,
    "ctc": CTC,
}
_OWN = frozenset(DECODINGS)


def register_decoding(
    name: str, mask_rule: MaskRule, stop_rule: StopRule | None = None, *, num_iterations: int = 4
) -> None:
    """Offer a decoding under `name`, to every model that fills masks. Its first pass predicts every token.

    Args:
        mask_rule: From a `DecodingState` to the positions that the next pass predicts, as [rows, positions].
        stop_rule: From a `DecodingState` to the rows that need no more passes. A sentence ends when all
            its lengths do.
        num_iterations: The most passes, unless a call or a checkpoint gives another number.
    """
    if name in _OWN:
        raise ValueError(f"{name!r} is one of the package's own decodings. Choose another name.")
    if not (isinstance(name, str) and callable(mask_rule) and (stop_rule is None or callable(stop_rule))):
        raise TypeError(
            "register_decoding takes a name, a function for the masks, and one for stopping or None."
        )
    DECODINGS[name] = Decoding(
        partial(refine, mask_rule=mask_rule, stop_rule=stop_rule), default_passes=num_iterations
    )
