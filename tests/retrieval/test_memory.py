import math
from itertools import pairwise

import pytest

from hf_nar.retrieval import parts, text_index
from hf_nar.retrieval.memory import TranslationMemory
from hf_nar.text.entries import Entry
from hf_nar.text.words import match_rate
from tests.tiny import toy_pairs


def memory(*sources):
    return TranslationMemory(
        [Entry(str(number), source, f"target {number}") for number, source in enumerate(sources)]
    )


def test_similarity_is_the_dice_overlap_of_words_and_pairs_by_rarity():
    sources, query = list(dict(toy_pairs(40))), "red dog unseen house"

    def terms(text):
        words = text.split()
        return {*words, *pairwise(words)}

    def mass(some_terms):
        return sum(
            math.log(60 / (sum(term in terms(source) for source in sources) + 0.5)) for term in some_terms
        )

    expected = {
        number: 2 * mass(terms(query) & terms(source)) / (mass(terms(query)) + mass(terms(source)))
        for number, source in enumerate(sources)
        if terms(query) & terms(source)
    }
    assert dict(memory(*sources).similar(query)) == pytest.approx(expected)


def test_later_matches_cover_what_the_first_does_not():
    found = memory("open the red file", "open the red file now", "open the red file again", "a blue palette")
    assert [match.entry for match in found.similar("open the red file: blue palette")] == [0, 2, 1, 3]
    assert [match.entry for match in found.similar("open the red file: blue palette", 2)] == [0, 3]


def test_the_newest_entry_for_a_source_overrules_the_others():
    found = memory("Caf\u00e9 one", "other", " Cafe\u0301\u00a0one ")
    assert found.exact_match("Café one").id == "2"
    assert found.exact_match("café one") is None
    assert [match.entry for match in found.similar("café two")] == [2]
    assert found.overruled.tolist() == [True, False, False]


def test_unspaced_scripts_match_by_character():
    assert memory("打开文件", "关闭窗口").similar("打开新文件")[0].entry == 0


def test_nothing_matches_nothing():
    assert memory().similar("red") == memory("red").similar("") == memory("red").similar("blue") == []
    assert match_rate("Open the red file", "open the blue file") == 0.75


def test_an_exact_match_goes_by_plural_form_then_context_then_age():
    rows = [("", ""), ("menu", ""), ("", "few"), ("menu", "few"), ("", ""), ("door", ""), ("door", "many")]
    found = TranslationMemory([Entry(str(n), "Open", f"target {n}", *row) for n, row in enumerate(rows)])
    wanted = [("", ""), ("menu", ""), ("new", ""), ("menu", "few"), ("door", "few"), ("menu", "one")]
    assert [found.exact_match("Open", *row).id for row in wanted] == ["4", "1", "4", "3", "2", "1"]
    assert found.overruled.tolist() == [True] + [False] * 6


def test_the_ways_of_a_large_memory_find_the_same_best_matches(monkeypatch):
    sources, queries = list(dict(toy_pairs(600))), list(dict(toy_pairs(20, seed=1)))
    small = memory(*sources)
    expected = [small.similar(query)[0].entry for query in queries]
    monkeypatch.setattr(parts, "MAX_TEXT_ENTRIES", 60)
    monkeypatch.setattr(text_index, "_MAX_TALLIED", 0)
    monkeypatch.setattr(text_index, "_MAX_POSTINGS", 400)
    large = memory(*sources)
    assert all(best in dict(large.similar(query)[:3]) for query, best in zip(queries, expected, strict=True))
