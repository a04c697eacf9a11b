"""Dictionaries, BPE codes and Moses rules."""

import pickle
import string

import pytest
import transformers as hf

from hf_nar.conversion.dictionaries import check_codes, read_subwords
from hf_nar.families.codec import Codec
from hf_nar.modeling.tokenization import MosesBPETokenizer
from hf_nar.text.rejoining import rejoin
from tests import tiny

SPECIALS = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
LETTERS = [f"{letter}{mark}" for letter in string.printable[:94] for mark in ("", "@@")]


@pytest.fixture
def side(tmp_path):
    def read(symbols=LETTERS, codes=None):
        lines = symbols if isinstance(symbols, str) else "".join(f"{symbol} 1\n" for symbol in symbols)
        (tmp_path / "dict").write_bytes(lines.encode())
        (tmp_path / "codes").write_bytes((codes or "").encode())
        return read_subwords(tmp_path / "dict", codes and tmp_path / "codes", list(SPECIALS.values()))

    return read


def tokenizer_of(source, target=None, **options):
    return MosesBPETokenizer(sides=(source, target or source), **tiny.LANGUAGES, **SPECIALS, **options)


@pytest.mark.parametrize(
    ("codes", "low"),
    [
        ("l o\nlo w\ne r\ner </w>\n", ["low"]),  # early subword-nmt: a merge holds at a word's end too
        ("#version: 0.2\nl o\nlo w\ne r</w>\n", ["lo@@", "w"]),
        ("l o\nlo w\ne r</w>\n", ["lo@@", "w"]),
        ("l o 90\nlo w 80\ne r</w> 70\n", ["lo@@", "w"]),  # fastBPE
        ("\ufeff#version: 0.2\r\nl o \r\nlo w\r\n\r\ne r</w>", ["lo@@", "w"]),
    ],
)
def test_each_convention_of_codes(side, codes, low):
    assert side(codes=codes).split("lower low a", "en") == ["low@@", "er", *low, "a"]


def test_merges_go_by_their_first_rank_and_then_from_the_left(side):
    subwords = side(codes="b c\na b\nb c\na a\nx y</w>\n")
    assert subwords.word_tokens("abcd") == ["a@@", "bc@@", "d"]
    assert subwords.word_tokens("aaad") == ["aa@@", "a@@", "d"]


def test_without_codes_the_dictionary_splits_words_and_says_so(side, caplog):
    subwords = side(["l@@", "lo@@", "low@@", "er", "low", "e@@"])
    assert subwords.split("lower low lowex", "en") == ["low@@", "er", "low", "low@@", "e@@", "x"]
    check_codes(side(["low"]), "dict", None)
    check_codes(side(["low", "l@@"], "l o\nlo w</w>"), "dict", "codes")
    assert not caplog.text
    check_codes(subwords, "dict", None)
    assert "no --bpe-codes" in caplog.text


@pytest.mark.parametrize(
    ("symbols", "words", "joined"),
    [
        (["A", "&quot;"], "&quot; It &apos;s well-known &quot; .", '"It\'s well-known".'),
        (["A", '"', "@-@"], '" It \'s well @-@ known " .', '"It\'s well-known".'),
        (["a", "&apos;s"], "&quot; it &apos;s well-known &quot; .", '"it\'s well-known".'),
    ],
)
def test_the_dictionary_shows_the_moses_options(side, symbols, words, joined):
    subwords = side(symbols)
    assert subwords.split('"It\'s well-known".', "en") == words.split()
    assert subwords.join(words.split(), "en") == joined


def test_odd_symbols_keep_their_ids(side):
    symbols = ["\u2028", "\xa0", "\x85", "#", "5", "madeupword0000"]
    assert side(symbols).symbols[4:] == symbols
    assert side("\ufeffa 3\r\nb\t2 \r\n\r\n").symbols[4:] == ["a", "b"]


@pytest.mark.parametrize(
    ("dictionary", "codes", "problem"),
    [
        ("a 1\nb\n", None, "dict: Line 2 is not a symbol and its count"),
        ("a 1\na 2\n", None, "dict: Line 2 has a, which already has an id"),
        ("▁a 1\n▁b 1\n", None, "SentencePiece"),
        ("a 1\n", "a b</w>\nsome other text\n", "codes: Line 2 is not two symbols"),
        ("a 1\n", "a 1\nb 2\n", "not the codes of subword-nmt"),
    ],
)
def test_other_files_are_refused(side, dictionary, codes, problem):
    with pytest.raises(ValueError, match=problem):
        side(dictionary, codes)


def test_it_survives_saving_twice_and_pickling(side, tmp_path):
    sides = side(["It", "&apos;s", "."]), side([".", "3.", "Mai", "Am"])
    tokenizer = tokenizer_of(*sides, starts_source=True)
    for folder in ("first", "second"):
        tokenizer.save_pretrained(tmp_path / folder)
        tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path / folder)
    tokenizer = pickle.loads(pickle.dumps(tokenizer))
    # German rules keep an ordinal's full stop.
    encoded = tokenizer("It's new.", text_target="Am 3. Mai.")
    assert dict(encoded) == {
        "input_ids": [0, 4, 5, 3, 6, 2],
        "attention_mask": [1] * 6,
        "labels": [7, 5, 6, 4, 2],
    }
    assert tokenizer.decode(encoded["labels"], skip_special_tokens=True) == "Am 3. Mai."
    codec = Codec(tiny.parallel_model("cmlm"), tokenizer, "en", "de")
    assert codec.decode_source([0, 4, 5, 6, 2]) == "It's."
    assert codec.decode_target([7, 3, 4]) == "Am \ufffd."


def test_many_unknown_tokens_get_one_warning(side, caplog):
    tokenizer = tokenizer_of(side(["red", "dog"]))
    tokenizer(["red dog " * 50, *["red cat"] * 50, *string.ascii_letters])
    assert not caplog.text
    tokenizer([f"rote Katze {number}" for number in range(50)])
    assert caplog.text.count("of the source tokens are not in the model's dictionary") == 1


@pytest.mark.parametrize(
    "text",
    [
        "Open %s now.",
        'Move "it" %d times',
        'Click %1, %12 and 50% of %d files (%2$s) "%s": %.2f',
        "See https://example.org/a_b?c=1 or %(name)s.",
        'Press <b>OK</b> or <a href="x.html">this</a> at 10:30, 3/4 of the time',
    ],
)
def test_what_moses_splits_is_joined_again(side, text):
    subwords = side()
    split = subwords.join(subwords.split(text, "en"), "en")
    assert split != text
    assert rejoin(split, text) == text


def test_only_what_the_source_has_is_joined():
    assert rejoin("%s hat 5 % s, 10: 30", "%s has 5") == "%s hat 5 % s, 10: 30"
    assert rejoin('Datei "% s" fehlt', "No file %s") == 'Datei "%s" fehlt'
    assert rejoin("5% sind % 12", "%s and %1") == "5% sind % 12"
