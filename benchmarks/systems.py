"""The systems that are timed, each as a function from texts to their translations.

All share one tokenizer and one way of batching, so only the decoding differs.
"""

import importlib.util
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from timing import Translate
from transformers import PreTrainedModel

from hf_nar.families.batching import pad_rows
from hf_nar.families.codec import Codec

HAS_CTRANSLATE2 = importlib.util.find_spec("ctranslate2") is not None
# Keeps a peer that loops from running far longer than any translation could need.
_SPARE_TOKENS = 16


def batched(codec: Codec, decode: Callable[[list[list[int]]], list[list[int]]], batch_size: int) -> Translate:
    def translate(texts: Sequence[str]) -> list[str]:
        sources = codec.encode_sources(texts)
        order = sorted(range(len(texts)), key=lambda index: -len(sources[index]))
        translations = [""] * len(texts)
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            for index, ids in zip(batch, decode([sources[index] for index in batch]), strict=True):
                translations[index] = codec.decode_target(ids)
        return translations

    return translate


def generating(model: PreTrainedModel, codec: Codec, batch_size: int, **options: Any) -> Translate:
    """A model's own `generate()`, whether it is a stock model or a parallel one."""

    def decode(sources: list[list[int]]) -> list[list[int]]:
        input_ids, mask = pad_rows(sources, codec.tokenizer.pad_token_id, model.device)
        settings = codec.generate_options | {"max_length": _max_tokens(sources)} | options
        if settings.get("num_beams") == 1:
            settings.pop("early_stopping", None)
        return model.generate(input_ids=input_ids, attention_mask=mask.long(), **settings).tolist()

    return batched(codec, decode, batch_size)


def convert_for_ctranslate2(name: str, codec: Codec, folder: Path, shortlist: Collection[int] = ()) -> None:
    """Write an int8 copy of a stock model. With a `shortlist`, it considers those target tokens alone."""
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(name).convert(str(folder), quantization="int8", force=True)
    if shortlist:
        # In a vocabulary map, the line with no source holds the tokens that are always allowed.
        tokens = codec.tokenizer.convert_ids_to_tokens(sorted(shortlist))
        (folder / "vmap.txt").write_text("\t" + " ".join(tokens) + "\n", encoding="utf-8")


class CTranslate2:
    """The tuned autoregressive peer, in int8, by default on as many threads as torch has."""

    def __init__(self, folder: Path, codec: Codec, device: str = "cpu", threads: int | None = None) -> None:
        import ctranslate2

        self._codec, self._has_shortlist = codec, (folder / "vmap.txt").exists()
        self._translator = ctranslate2.Translator(
            str(folder), device, compute_type="int8", intra_threads=threads or torch.get_num_threads()
        )

    @classmethod
    def of(cls, name: str, codec: Codec, shortlist: Collection[int] = ()) -> "CTranslate2":
        with TemporaryDirectory() as folder:
            convert_for_ctranslate2(name, codec, Path(folder), shortlist)
            return cls(Path(folder), codec)

    def system(self, batch_size: int, beams: int) -> Translate:
        tokenizer = self._codec.tokenizer

        def decode(sources: list[list[int]]) -> list[list[int]]:
            results = self._translator.translate_batch(
                [tokenizer.convert_ids_to_tokens(ids) for ids in sources],
                beam_size=beams,
                max_decoding_length=_max_tokens(sources),
                use_vmap=self._has_shortlist,
            )
            return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]

        return batched(self._codec, decode, batch_size)


def _max_tokens(sources: list[list[int]]) -> int:
    return 3 * max(map(len, sources)) + _SPARE_TOKENS
