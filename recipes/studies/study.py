"""What every experiment needs: data, models, and a place for results."""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel

from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries
from hf_nar.retrieval.memory import TranslationMemory
from hf_nar.retrieval.store import Store
from hf_nar.text.entries import Entry

LANGUAGES: dict[str, Any] = {"src_lang": "en", "tgt_lang": "de"}
KNN_CORPORA = ("debian-it", "emea", "multidomain-koran")
TUNED_CORPORA = ("emea", "jrc-acquis")
CORPORA = ("debian-it", "emea", "jrc-acquis", "multidomain-koran")
_MAX_PAIRS = 1000
_MAX_VALIDATION_PAIRS = 300  # for beam search; multi30k is for parallel models, which are cheap

Row = dict[str, Any]


@dataclass(frozen=True)
class Study:
    data: Path
    results: Path
    models: Path  # the parallel models trained on multi30k
    stock_model: str
    shipped_glat: str
    shipped_cmlm: str
    limit: int | None = None
    memory_limit: int | None = None
    confirm: bool = True
    probes: int | None = None
    matches: int | None = None

    def path(self, corpus: str, split: str) -> Path:
        return self.data / corpus / f"{split}.jsonl.gz"

    def entries(self, corpus: str, split: str, src_lang: str = "en", tgt_lang: str = "de") -> list[Entry]:
        if split == "train":
            return self.memory(corpus, ("validation", "test"))
        entries = read_entries(self.path(corpus, split), src_lang, tgt_lang)
        is_dear = split == "validation" and corpus != "multi30k"
        return entries[: self.limit or (_MAX_VALIDATION_PAIRS if is_dear else _MAX_PAIRS)]

    def pairs(self, corpus: str, split: str, *languages: str) -> list[tuple[str, str]]:
        return [(entry.source, entry.target) for entry in self.entries(corpus, split, *languages)]

    def sides(self, corpus: str, split: str, *languages: str) -> tuple[list[str], list[str]]:
        pairs = self.pairs(corpus, split, *languages)
        return [source for source, _ in pairs], [target for _, target in pairs]

    def store(self, model: PreTrainedModel, codec: Codec, corpus: str) -> Store:
        return Store.build(model, codec.tokenizer, self.pairs(corpus, "train"), **LANGUAGES)

    def memory(self, corpus: str, splits: Sequence[str]) -> list[Entry]:
        """The training pairs, or with `matches` those that bear most on the splits. It reads no reference."""
        entries = read_entries(self.path(corpus, "train"), **LANGUAGES)
        if not self.matches:
            return entries[: self.memory_limit or (self.limit and 5 * self.limit)]
        memory = TranslationMemory(entries)
        sources = [source for split in splits for source in self.sides(corpus, split)[0]]
        numbers = {match.entry for source in sources for match in memory.similar(source, self.matches)}
        return [entries[number] for number in sorted(numbers)]

    def save(self, job: str, name: str, **row: Any) -> None:
        """At once, so that a run that is cut short keeps what it has."""
        with (self.results / f"{job}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"name": name, **row}, ensure_ascii=False) + "\n")
        print(time.strftime("%X"), job, name, f"{row.get('seconds', 0):.1f} s", sep=" | ", flush=True)

    def rows(self, job: str) -> dict[str, Row]:
        path = self.results / f"{job}.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return {row["name"]: row for row in map(json.loads, lines)}


def make_parser(description: str, parts: list[str]) -> argparse.ArgumentParser:
    """Its options are the fields of `Study`, and `only`."""
    parser = argparse.ArgumentParser(description=description.split("\n")[0])
    parser.add_argument("data", type=Path, help="holds CORPUS/{train,validation,test}.jsonl.gz")
    parser.add_argument("results", type=Path)
    parser.add_argument("--models", type=Path, default=Path("runs"), help="holds multi30k-cmlm and the rest")
    parser.add_argument("--stock-model", default="google-t5/t5-small")
    parser.add_argument("--shipped-glat", default="examples/models/glat-en-de")
    parser.add_argument("--shipped-cmlm", default="examples/models/cmlm-en-de")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help=", ".join(parts))
    parser.add_argument("--limit", type=int, help="translate only this many pairs, for a small run")
    parser.add_argument("--memory-limit", type=int, help="pairs in each memory (default: 5 times --limit)")
    parser.add_argument(
        "--matches", type=int, help="for a CPU: each memory is only this many matches of each source"
    )
    parser.add_argument(
        "--no-confirm", dest="confirm", action="store_false", help="tune beam search by likelihood alone"
    )
    parser.add_argument(
        "--probes", type=int, help="for a CPU: the two-pass jobs search only this many clusters of keys"
    )
    return parser


def load(name: str | Path, src_lang: str = "en", tgt_lang: str = "de") -> tuple[PreTrainedModel, Codec]:
    model = AutoModelForSeq2SeqLM.from_pretrained(name).to("cuda" if torch.cuda.is_available() else "cpu")
    return model, Codec(model, AutoTokenizer.from_pretrained(name), src_lang, tgt_lang)


@lru_cache(maxsize=1)
def stock_store(study: Study, corpus: str) -> tuple[Store, float]:
    """The stock model's store, and the seconds that it took. Jobs in a row on one corpus share it."""
    model, codec = load(study.stock_model)
    started = time.perf_counter()
    return study.store(model, codec, corpus), time.perf_counter() - started
