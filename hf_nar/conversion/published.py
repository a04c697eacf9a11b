"""Importing a checkpoint of Mask-Predict, DisCo, CCAN, fairseq's cmlm_transformer or GLAT."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from transformers import AutoModelForSeq2SeqLM, GenerationConfig, PreTrainedModel

from ..formats.reading import naming_errors
from ..modeling.configuration import ParallelConfig
from ..modeling.tokenization import MosesBPETokenizer
from ..text.languages import base_language, is_language
from ..text.subwords import Subwords
from .checkpoint import read_checkpoint
from .dictionaries import check_codes, read_subwords
from .published_settings import Family, configuration, family_of
from .published_weights import load_weights

_CODES_NAMES = ("bpecodes", "bpe.codes", "codes", "code", "bpe.32000")


def import_published(
    path: Path,
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    dictionaries: Sequence[Path] = (),
    codes: Sequence[Path] = (),
) -> PreTrainedModel:
    """Make a parallel model from a published checkpoint.

    `dictionaries` and `codes` are one file for both languages or one for each. Default: beside `path`.
    """
    if len(dictionaries) > 2 or len(codes) > 2:
        raise ValueError("Give one file for both languages, or the source's and then the target's.")
    with naming_errors(str(path)):
        checkpoint = read_checkpoint(path)
        family = family_of(checkpoint.flags)
        config = configuration(checkpoint, family)
        config.src_lang, config.tgt_lang = _languages(checkpoint.flags, src_lang, tgt_lang)
    labels = checkpoint.flags.get("source_lang"), checkpoint.flags.get("target_lang")
    dictionaries = dictionaries or [
        _dictionary_beside(path, label, language)
        for label, language in zip(labels, (config.src_lang, config.tgt_lang), strict=True)
    ]
    codes = codes or [file for name in _CODES_NAMES if (file := path.with_name(name)).is_file()][:1]
    tokenizer = MosesBPETokenizer(
        sides=_sides(config, family, dictionaries, codes),
        src_lang=config.src_lang,
        tgt_lang=config.tgt_lang,
        starts_source=config.conventions.start_id is not None,
        model_max_length=config.max_position_embeddings,
        **family.specials,
    )
    model = AutoModelForSeq2SeqLM.from_config(config)
    with naming_errors(str(path)):
        load_weights(model, checkpoint)
    model.generation_config = GenerationConfig(
        pad_token_id=config.pad_token_id, eos_token_id=config.eos_token_id, **family.decoding
    )
    model.tokenizer = tokenizer
    return model.eval()


def _languages(flags: Mapping[str, Any], src_lang: str | None, tgt_lang: str | None) -> tuple[str, str]:
    """The source and target languages, as given or else as the checkpoint names them."""
    # fairseq's own labels are only the suffixes of files, so they may be "src" and "tgt".
    own = [
        label if (label := flags.get(name)) and is_language(label) else None
        for name in ("source_lang", "target_lang")
    ]
    source, target = src_lang or own[0], tgt_lang or own[1]
    if not (source and target):
        raise ValueError("It does not name its languages. Give --src and --tgt.")
    if all(own) and [base_language(label or "") for label in own] != [
        base_language(source),
        base_language(target),
    ]:
        raise ValueError(f"It translates {own[0]} to {own[1]}, not {source} to {target}.")
    return source, target


def _dictionary_beside(path: Path, label: str | None, language: str) -> Path:
    names = [f"dict.{label or language}.txt", f"dict.{language}.txt", "dict.txt"]
    for name in names:
        if (path.parent / name).is_file():
            return path.parent / name
    raise FileNotFoundError(
        f"{path.parent} has no {names[0]}. Give --dictionary: it is in the data-bin folder."
    )


def _sides(
    config: ParallelConfig, family: Family, dictionaries: Sequence[Path], codes: Sequence[Path]
) -> tuple[Subwords, Subwords]:
    specials = list(family.specials.values())
    sides: list[Subwords] = []
    for place, rows in ((0, config.source_vocab_size or config.vocab_size), (-1, config.vocab_size)):
        dictionary, own_codes = dictionaries[place], codes[place] if codes else None
        side = read_subwords(dictionary, own_codes, specials)
        if len(side.symbols) != rows:
            raise ValueError(
                f"{dictionary} has {len(side.symbols) - len(specials)} symbols, and the model was trained "
                f"with {rows - len(specials)}. Give its own dictionary."
            )
        if sides and config.source_vocab_size is None and side.symbols != sides[0].symbols:
            raise ValueError(f"The model has one dictionary, but {dictionaries[0]} and {dictionary} differ.")
        if side not in sides:
            check_codes(side, dictionary, own_codes)
        sides.append(side)
    return sides[0], sides[1]
