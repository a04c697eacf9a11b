"""The systems of the speed benchmark, each as a function from texts to their translations."""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lineup import System
from timing import Translate
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel, pipeline

from hf_nar import Datastore
from hf_nar.families.batching import pad_rows
from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries

LANGUAGES: dict[str, Any] = {"src_lang": "en", "tgt_lang": "de"}
_PREFIX = "translate English to German: "
# Keeps a peer that loops from running far longer than any translation could need.
_SPARE_TOKENS = 16


class Setting(NamedTuple):
    """What a trial chooses. Only CTranslate2 is told its threads."""

    batch_size: int
    intra_threads: int = 0
    inter_threads: int = 0

    def __str__(self) -> str:
        threads = f" ({self.intra_threads} x {self.inter_threads})" if self.intra_threads else ""
        return f"{self.batch_size}{threads}"


@dataclass(frozen=True)
class Materials:
    """What the systems of one table are made from."""

    corpus: Path
    models: Mapping[str, str | None]
    store: Path
    conversions: Path
    device: str

    @property
    def train(self) -> Path:
        return self.corpus / "train.jsonl.gz"

    @property
    def peer_precision(self) -> str:
        return "int8" if self.device == "cpu" else "float16"

    def has(self, system: System) -> bool:
        return bool(self.models[system.model] and (self.models["drafter"] or not system.has_drafter))

    def model_of(self, system: System) -> str:
        name = self.models[system.model]
        assert name is not None
        return name

    def conversion(self, system: System) -> Path:
        parts = [Path(self.model_of(system)).name, self.peer_precision]
        return self.conversions / "-".join(parts + [self.corpus.name] * system.has_shortlist)

    def shortlist(self, tokenizer: Any) -> list[int]:
        targets = [entry.target for entry in read_entries(self.train, **LANGUAGES)]
        return sorted(set().union(*tokenizer(text_target=targets).input_ids))

    def lacks_files_for(self, system: System) -> bool:
        if system.engine == "ctranslate2":
            return not self.conversion(system).exists()
        return system.memory == "store" and not (self.store / "datastore.json").exists()

    def make_files_for(self, system: System) -> None:
        """Build the store, or convert the model for CTranslate2."""
        name = self.model_of(system)
        tokenizer = AutoTokenizer.from_pretrained(name)
        if system.engine != "ctranslate2":
            model = AutoModelForSeq2SeqLM.from_pretrained(name).to(self.device)
            Datastore.build(model, tokenizer, self.train, **LANGUAGES, output_dir=self.store)
            return
        from ctranslate2.converters import TransformersConverter

        draft = self.conversions / f"unfinished-{os.getpid()}"
        TransformersConverter(name).convert(str(draft), quantization=self.peer_precision, force=True)
        if system.has_shortlist:
            # In a vocabulary map, the line with no source holds the tokens that are always allowed.
            tokens = tokenizer.convert_ids_to_tokens(self.shortlist(tokenizer))
            (draft / "vmap.txt").write_text("\t" + " ".join(tokens) + "\n", encoding="utf-8")
        shutil.move(draft, self.conversion(system))


class Loaded(Protocol):
    """A system whose model is in memory."""

    def warm_up(self, texts: Sequence[str], setting: Setting) -> None:
        self.translate(texts, setting)

    def translate(self, texts: Sequence[str], setting: Setting) -> list[str]: ...


def load(system: System, materials: Materials) -> Loaded:
    if system.engine == "ctranslate2":
        return _CTranslate2(system, materials)
    return _Stock(system, materials) if system.engine == "generate" else _Pipeline(system, materials)


def generating(model: PreTrainedModel, codec: Codec, batch_size: int, **options: Any) -> Translate:
    """A model's bare `generate()`, in batches of like length."""

    def translate(texts: Sequence[str]) -> list[str]:
        sources = codec.encode_sources(texts)
        order = sorted(range(len(texts)), key=lambda index: -len(sources[index]))
        translations = [""] * len(texts)
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            rows = [sources[index] for index in batch]
            input_ids, mask = pad_rows(rows, codec.tokenizer.pad_token_id, model.device)
            settings = codec.generate_options | {"max_length": _max_tokens(rows)} | options
            if settings.get("num_beams") == 1:
                settings.pop("early_stopping", None)
            written = model.generate(input_ids=input_ids, attention_mask=mask.long(), **settings)
            for index, ids in zip(batch, written.tolist(), strict=True):
                translations[index] = codec.decode_target(ids)
        return translations

    return translate


class _Stock(Loaded):
    def __init__(self, system: System, materials: Materials) -> None:
        name = materials.model_of(system)
        model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32").to(materials.device)
        codec = Codec(model, AutoTokenizer.from_pretrained(name), **LANGUAGES)
        self._in_batches_of = partial(generating, model, codec, num_beams=system.beams)

    def translate(self, texts: Sequence[str], setting: Setting) -> list[str]:
        return self._in_batches_of(setting.batch_size)(texts)


class _Pipeline(Loaded):
    """Ours, with its splitting, checks and mending."""

    def __init__(self, system: System, materials: Materials) -> None:
        logging.getLogger("hf_nar.pipeline.translation").setLevel(logging.ERROR)  # each flag
        name = materials.model_of(system)
        model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype="float32")
        tokenizer = AutoTokenizer.from_pretrained(name)
        options = LANGUAGES | {"fast": system.engine == "fast", "device": materials.device}
        if system.beams:
            options["num_beams"] = system.beams
        if system.has_shortlist:
            options["shortlist"] = materials.shortlist(tokenizer)
        if system.has_drafter:
            options["drafter"] = materials.models["drafter"]
        if system.memory == "store":
            options["memory"] = Datastore.from_pretrained(materials.store)
        make = partial(pipeline, "translation", model=model, tokenizer=tokenizer, **options)
        # A raw file is read, and its keys computed, on the clock. So the warm-up goes without it.
        self._for_warming_up = cache(make)
        self._for_work: Any = self._for_warming_up
        if system.memory == "file":
            self._for_work = cache(partial(make, memory=materials.train))
        elif system.memory == "file at each turn":
            self._for_work = partial(make, memory=materials.train)

    def warm_up(self, texts: Sequence[str], setting: Setting) -> None:
        self._for_warming_up()(texts, batch_size=setting.batch_size)

    def translate(self, texts: Sequence[str], setting: Setting) -> list[str]:
        return [one["translation_text"] for one in self._for_work()(texts, batch_size=setting.batch_size)]


class _CTranslate2(Loaded):
    """The tuned peer. It sorts and batches by itself."""

    def __init__(self, system: System, materials: Materials) -> None:
        import ctranslate2

        self._system, self._tokenizer = system, AutoTokenizer.from_pretrained(materials.model_of(system))
        folder, precision = str(materials.conversion(system)), materials.peer_precision
        # Only the last is kept, since OpenMP slows down where it has more threads than cores.
        self._translator = lru_cache(1)(
            partial(ctranslate2.Translator, folder, materials.device, compute_type=precision)
        )

    def translate(self, texts: Sequence[str], setting: Setting) -> list[str]:
        tokenizer = self._tokenizer
        sources = tokenizer([_PREFIX + text for text in texts]).input_ids
        translator = self._translator(
            intra_threads=setting.intra_threads, inter_threads=setting.inter_threads
        )
        results = translator.translate_batch(
            list(map(tokenizer.convert_ids_to_tokens, sources)),
            max_batch_size=setting.batch_size,
            beam_size=self._system.beams,
            max_decoding_length=_max_tokens(sources),
            use_vmap=self._system.has_shortlist,
        )
        written = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return [tokenizer.decode(ids, skip_special_tokens=True) for ids in written]


def _max_tokens(sources: list[list[int]]) -> int:
    return 3 * max(map(len, sources)) + _SPARE_TOKENS
