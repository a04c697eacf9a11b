"""What every experiment needs: data, models, and a place for results."""

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel

from hf_nar import Datastore
from hf_nar.retrieval.codec import Codec
from hf_nar.text.entries import Entry
from hf_nar.text.files import read_entries

LANGUAGES = {"src_lang": "en", "tgt_lang": "de"}
_MOST_PAIRS = 1000
_MOST_VALIDATION_PAIRS = 300  # for beam search; multi30k is for parallel models, which are cheap
_MEMORY_PER_TRIAL_PAIR = 5

Row = dict[str, Any]


@dataclass(frozen=True)
class Study:
    data: Path
    results: Path
    models: Path  # the parallel models trained on multi30k
    stock_model: str
    shipped_glat: str
    limit: int | None = None  # for a trial run

    def path(self, corpus: str, split: str) -> Path:
        return self.data / corpus / f"{split}.jsonl.gz"

    def entries(self, corpus: str, split: str, src_lang: str = "en", tgt_lang: str = "de") -> list[Entry]:
        entries = read_entries(self.path(corpus, split), src_lang, tgt_lang)
        if split == "train":
            return entries[: self.limit and self.limit * _MEMORY_PER_TRIAL_PAIR]
        is_dear = split == "validation" and corpus != "multi30k"
        return entries[: self.limit or (_MOST_VALIDATION_PAIRS if is_dear else _MOST_PAIRS)]

    def pairs(self, corpus: str, split: str, *languages: str) -> list[tuple[str, str]]:
        return [(entry.source, entry.target) for entry in self.entries(corpus, split, *languages)]

    def sides(self, corpus: str, split: str, *languages: str) -> tuple[list[str], list[str]]:
        pairs = self.pairs(corpus, split, *languages)
        return [source for source, _ in pairs], [target for _, target in pairs]

    def store(self, model: PreTrainedModel, codec: Codec, corpus: str) -> Datastore:
        return Datastore.build(model, codec.tokenizer, self.pairs(corpus, "train"), **LANGUAGES)

    def save(self, job: str, name: str, **row: Any) -> None:
        """At once, so that a run that is cut short keeps what it has."""
        with (self.results / f"{job}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"name": name, **row}, ensure_ascii=False) + "\n")
        print(time.strftime("%X"), job, name, f"{row.get('seconds', 0):.1f} s", sep=" | ", flush=True)

    def rows(self, job: str) -> dict[str, Row]:
        path = self.results / f"{job}.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return {row["name"]: row for row in map(json.loads, lines)}


def load(name: str | Path, src_lang: str = "en", tgt_lang: str = "de") -> tuple[PreTrainedModel, Codec]:
    model = AutoModelForSeq2SeqLM.from_pretrained(name).to("cuda" if torch.cuda.is_available() else "cpu")
    return model, Codec(model, AutoTokenizer.from_pretrained(name), src_lang, tgt_lang)
