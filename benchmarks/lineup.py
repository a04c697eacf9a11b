"""The systems of the speed benchmark, loaded when they are first needed."""

import gc
import multiprocessing
from argparse import Namespace
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from footprint import watching_memory
from systems import CTranslate2, convert_for_ctranslate2, generating
from timing import Translate
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel
from untrained import untrained

from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries


class System(NamedTuple):
    model: str | None  # the argument that names it, or None for a peer
    options: dict[str, Any]
    is_ctranslate2: bool = False

    @property
    def is_fast(self) -> bool:
        return "fast" in self.options


_MR_P = {"decoding": "mask_repeat_predict", "num_iterations": 4, "length_beam_size": 5}
SYSTEMS = {
    "Stock greedy": System(None, {"num_beams": 1}),
    "Stock beam 4": System(None, {"num_beams": 4}),
    "CTranslate2 greedy": System(None, {"num_beams": 1}, is_ctranslate2=True),
    "CTranslate2 beam 4": System(None, {"num_beams": 4}, is_ctranslate2=True),
    "GLAT": System("glat", {"length_beam_size": 1}),
    "GLAT, fast": System("glat", {"length_beam_size": 1, "fast": True}),
    "GLAT, 5 lengths, fast": System("glat", {"length_beam_size": 5, "fast": True}),
    "MR-P": System("cmlm", _MR_P),
    "MR-P, fast": System("cmlm", _MR_P | {"fast": True}),
    "MR-P, pruned, fast": System("cmlm", _MR_P | {"fast": True, "prune_lengths": True}),
}


class Lineup:
    def __init__(self, arguments: Namespace, scratch: Path) -> None:
        self.device: str = arguments.device
        self._arguments, self._scratch = arguments, scratch
        self._languages: tuple[str, str] = arguments.src, arguments.tgt
        self._models: dict[str, tuple[PreTrainedModel, Codec]] = {}

    def system(self, name: str, batch_size: int) -> Translate:
        system = SYSTEMS[name]
        if system.is_ctranslate2:
            return self._ctranslate2.system(batch_size, system.options["num_beams"])
        role = system.model or "stock"
        options = system.options | ({"shortlist": self._shortlist(role)} if system.is_fast else {})
        model, codec = self._model(role)
        return generating(model.to(self.device), codec, batch_size, **options)

    def is_untrained(self, name: str) -> bool:
        return self._arguments.untrained and SYSTEMS[name].model is not None

    def _model(self, role: str) -> tuple[PreTrainedModel, Codec]:
        if role not in self._models:
            is_untrained = self._arguments.untrained and role != "stock"
            name = getattr(self._arguments, "stock" if is_untrained else role)
            if is_untrained:
                entries = list(read_entries(self._arguments.test, *self._languages))
                model = untrained(name, role, entries, *self._languages)
            else:
                model = AutoModelForSeq2SeqLM.from_pretrained(name)
            tokenizer = AutoTokenizer.from_pretrained(name)
            self._models[role] = model, Codec(model, tokenizer, *self._languages)
        return self._models[role]

    def _shortlist(self, role: str) -> list[int] | None:
        if self._arguments.shortlist is None:
            return None
        path = self._scratch / f"{role}-shortlist.txt"
        if not path.exists():
            entries = read_entries(self._arguments.shortlist, *self._languages)
            targets = self._model(role)[1].encode_targets([entry.target for entry in entries])
            path.write_text(" ".join(map(str, {token for target in targets for token in target})))
        return sorted(map(int, path.read_text().split()))

    @cached_property
    def _ctranslate2(self) -> CTranslate2:
        folder, (_, codec) = self._scratch / "ctranslate2", self._model("stock")
        if not folder.exists():
            convert_for_ctranslate2(self._arguments.stock, codec, folder, self._shortlist("stock") or ())
        return CTranslate2(folder, codec, self.device, self._arguments.ctranslate2_threads)


def peak_megabytes(arguments: Namespace, scratch: Path, name: str, texts: Sequence[str]) -> float | None:
    """What loading the system and translating one batch adds to a process, or to torch's share of a GPU."""
    if arguments.device == "cpu":
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["__main__", "hf_nar"])
        with context.Pool(1) as fresh:
            return fresh.apply(_peak_in_process, (arguments, scratch, name, texts))
    if SYSTEMS[name].is_ctranslate2:
        return None
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    Lineup(arguments, scratch).system(name, len(texts))(texts)
    return (torch.cuda.max_memory_allocated() - before) / 1e6


def _peak_in_process(arguments: Namespace, scratch: Path, name: str, texts: Sequence[str]) -> float:
    with watching_memory(with_mapped_files=True) as memory:
        Lineup(arguments, scratch).system(name, len(texts))(texts)
    return (memory.peak - memory.start) / 1e6
