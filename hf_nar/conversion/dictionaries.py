"""Making a tokenizer's side from a fairseq dictionary and BPE codes."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..formats.reading import decode_text, naming_errors
from ..text.subwords import CONTINUED, Subwords

logger = logging.getLogger(__name__)

_ENTRY = re.compile(r"(.+?)[ \t]+-?\d+")
_MERGE = re.compile(r"([^ \t]+)[ \t]+([^ \t]+)(?:[ \t]+\d+)?")  # fastBPE adds a count
_WORDS_TO_CHECK = 5000
_MIN_REPRODUCED = 0.9


def read_subwords(dictionary: Path, codes: Path | None, specials: Sequence[str]) -> Subwords:
    """Read one language's dictionary and BPE codes.

    Which Moses options prepared the training text shows in the dictionary.
    """
    with naming_errors(str(dictionary)):
        symbols = _read_symbols(dictionary, specials)
    with naming_errors(str(codes)):
        merges = [] if codes is None else _read_merges(codes)
    text = " ".join(symbols[len(specials) :])
    return Subwords(
        symbols,
        merges,
        escapes=re.search("&(quot|apos|amp);", text) is not None or not re.search("[\"']", text),
        splits_hyphens="@-@" in symbols,
        lowercases=text.islower(),
    )


def check_codes(side: Subwords, dictionary: Path, codes: Path | None) -> None:
    """Warn if the BPE codes are missing, or do not fit the dictionary."""
    # Wrong codes give few unknown tokens, only needlessly short ones, so the dictionary itself is tried.
    if codes is None:
        if any(symbol.endswith(CONTINUED) for symbol in side.symbols):
            logger.warning(
                f"{dictionary} is of BPE pieces, and no --bpe-codes were given. Words will be split into its "
                "longest pieces, which is not always as in training, so translations will be worse."
            )
        return
    words = [symbol for symbol in side.symbols if symbol.isalpha()]
    whole = [side.word_tokens(word) == [word] for word in words[:_WORDS_TO_CHECK]]
    if sum(whole) < _MIN_REPRODUCED * len(whole):
        logger.warning(
            f"The codes in {codes} make only {sum(whole) / len(whole):.0%} of the words in {dictionary}. "
            "They are not the ones that the model was trained with, so translations will be worse."
        )


def _read_symbols(path: Path, specials: Sequence[str]) -> list[str]:
    symbols = dict.fromkeys(specials)
    for number, line in _lines(path):
        if not (entry := _ENTRY.fullmatch(line)):
            raise ValueError(f"Line {number} is not a symbol and its count, as in a fairseq dictionary.")
        if entry[1] in symbols:
            raise ValueError(f"Line {number} has {entry[1]}, which already has an id.")
        symbols[entry[1]] = None
    if sum(symbol.startswith("▁") for symbol in symbols) > len(symbols) / 10:
        raise ValueError("It is of SentencePiece pieces. Only whole words and BPE with @@ can be imported.")
    return list(symbols)


def _read_merges(path: Path) -> list[str]:
    merges: list[str] = []
    for number, line in _lines(path):
        if not merges and line.startswith("#version"):
            continue
        if not (merge := _MERGE.fullmatch(line)):
            raise ValueError(f"Line {number} is not two symbols to merge, as subword-nmt and fastBPE write.")
        merges.append(f"{merge[1]} {merge[2]}")
    if not any(merge.endswith("</w>") for merge in merges):
        raise ValueError("No merge ends with </w>, so these are not the codes of subword-nmt or fastBPE.")
    return merges


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    # Not splitlines() or a bare strip(): U+2028 and the no-break space are symbols in real dictionaries.
    for number, line in enumerate(decode_text(path.read_bytes()).split("\n"), 1):
        if stripped := line.strip(" \t"):
            yield number, stripped
