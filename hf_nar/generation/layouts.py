"""The conventions in which the published implementations differ from our own models and from each other."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """An implementation's conventions for length and framing."""

    # The decoder reads this before each target. Labels and hypotheses never hold it.
    start_id: int | None = None
    # </s> is masked and predicted like any token.
    predicts_end: bool = False
    # Length is read from an extra encoder token, not from the mean of the source's states.
    length_token: bool = False
    # The candidates are the lengths round the likeliest, not the likeliest ones.
    length_window: bool = False
    # The fewest tokens that a pass of Mask-Predict masks.
    min_masks: int = 1
    # The special tokens that are never predicted, and whether the others share out their probability.
    banned: tuple[str, ...] = ("pad_token_id", "eos_token_id", "mask_token_id")
    renormalizes: bool = False
    # How many given tokens count, as certain, in the mean that ranks hypotheses.
    scored_given_tokens: int = 0


LAYOUTS = {
    None: Layout(renormalizes=True),
    "mask_predict": Layout(predicts_end=True, length_token=True, banned=("pad_token_id", "mask_token_id")),
    "disco": Layout(length_token=True, scored_given_tokens=1),
    # Its mask is <unk>, which it may also predict.
    "fairseq": Layout(
        start_id=0, length_window=True, min_masks=0, banned=("pad_token_id",), scored_given_tokens=2
    ),
}
# Its blank is </s>.
CTC_LAYOUT = Layout(predicts_end=True, banned=("pad_token_id", "mask_token_id"), renormalizes=True)
