"""hf-nar analyze"""

import argparse
from collections import Counter
from typing import Any

from ..evaluation.analysis import ROWS, Analysis
from ..evaluation.report import table
from ..pipeline.plan import Languages, Opener
from ..retrieval.memory import TranslationMemory
from ..retrieval.store import Store, check_languages, find_store, read_memories


def run(arguments: argparse.Namespace) -> None:
    """Print the segments and words that are to be translated, by match band."""
    store = find_store(arguments.memory[0]) if arguments.memory else None
    known: Languages = (None, None) if store is None else (store.src_lang, store.tgt_lang)
    memories = arguments.memory if store is None else [store, *arguments.memory[1:]]
    opener = Opener(
        (arguments.src, arguments.tgt), known, arguments.format, redoes_fuzzy=arguments.redo_fuzzy
    )
    analyses: dict[Languages, Analysis] = {}
    for file in opener.open_all(arguments.inputs):
        src_lang, tgt_lang = file.document.src_lang or known[0], file.document.tgt_lang or known[1]
        if (src_lang, tgt_lang) not in analyses:
            if memories and not (src_lang and tgt_lang):
                raise ValueError(f"Reading {arguments.memory[0]} needs both languages: give --src and --tgt.")
            memory = _memory(memories, src_lang or "", tgt_lang or "") if memories else TranslationMemory([])
            analyses[src_lang, tgt_lang] = Analysis(memory, src_lang or "en")
        analyses[src_lang, tgt_lang].add(file.document.sources)
    segments = sum((analysis.segments for analysis in analyses.values()), Counter())
    words = sum((analysis.words for analysis in analyses.values()), Counter())
    counts = [*((row, segments[row], words[row]) for row in ROWS), ("Total", segments.total(), words.total())]
    rows = [[row, str(count), str(size), f"{size / (words.total() or 1):.1%}"] for row, count, size in counts]
    print(table(["Match", "Segments", "Words", "Share of words"], rows))


def _memory(memories: list[Any], src_lang: str, tgt_lang: str) -> TranslationMemory:
    if len(memories) == 1 and isinstance(memories[0], Store):
        check_languages(memories[0], src_lang, tgt_lang)
        return memories[0].contents.memory  # whose index is saved
    return TranslationMemory(read_memories(memories, src_lang, tgt_lang))
