import pytest

from hf_nar.text.languages import find_language


@pytest.mark.parametrize(
    ("wanted", "labels", "expected"),
    [
        ("en", ["EN-US", "DE-DE"], "EN-US"),
        ("de-DE", ["en", "de"], "de"),
        ("pt-BR", ["pt-PT", "pt_br", "pt"], "pt_br"),
        ("pt-BR", ["pt-PT"], None),
        ("en", ["en-GB", "en"], "en"),
        ("de", ["English", " German "], " German "),
        ("de", ["Deutsch"], "Deutsch"),
        ("de-AT", ["German (Germany)", "German (Austria)"], "German (Austria)"),
        ("de", ["eng_Latn", "deu_Latn"], "deu_Latn"),
        ("ar", ["arb_Arab", "ary_Arab"], "arb_Arab"),
        ("zh", ["zho_Hant", "zho_Hans"], "zho_Hans"),
        ("zh-TW", ["zho_Hant", "zho_Hans"], "zho_Hant"),
        ("zh-Hant", ["zh-CN"], None),
        ("en-US", ["en_XX"], "en_XX"),
        ("de", ["den", "description", ""], None),
    ],
)
def test_finding_a_language(wanted, labels, expected):
    assert find_language(wanted, labels) == expected


def test_an_ambiguous_language_is_not_guessed():
    with pytest.raises(ValueError, match="pt-BR or pt-PT"):
        find_language("pt", ["pt-BR", "pt-PT"])
