import pytest

from hf_nar.text.languages import find_language, language_name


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
        ("de", ["en-US", "de-DE-1996"], "de-DE-1996"),
        ("de-DE", ["de-DE-1996", "de-de"], "de-de"),
        ("de", ["de_DE_formal", "de_DE"], "de_DE"),
        ("ca", ["ca-ES-valencia", "ca-ES"], "ca-ES"),
        ("de", ["de-DE-x-formal"], "de-DE-x-formal"),
        ("de", ["DE-01"], "DE-01"),
        ("de", ["de_notes", "de-old", "de_comment"], None),
        ("GER", ["eng-GB", "de-DE"], "de-DE"),
        ("en-GB", ["eng-US", "eng-GB"], "eng-GB"),
        ("he", ["iw-IL"], "iw-IL"),
        ("no", ["nn-NO", "nb-NO"], "nb-NO"),
        ("nb", ["no", "nb-NO"], "nb-NO"),
        ("nn", ["no", "nb"], None),
        ("ms", ["id"], None),
        ("sr@latin", ["sr-Cyrl-RS", "sr-Latn-RS"], "sr-Latn-RS"),
        ("sr-Latn", ["Serbian (Cyrillic)", "Serbian (Latin)"], "Serbian (Latin)"),
        ("de_DE.UTF-8@euro", ["de-AT", "de-DE"], "de-DE"),
        ("pt-BR", ["pt-rPT", "pt-rBR"], "pt-rBR"),
        ("de", ["den", "description", ""], None),
    ],
)
def test_finding_a_language(wanted, labels, expected):
    assert find_language(wanted, labels) == expected


def test_an_ambiguous_language_is_not_guessed():
    with pytest.raises(ValueError, match="pt-BR or pt-PT"):
        find_language("pt", ["pt-BR", "pt-PT"])


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("ger", "German"),
        ("de-DE", "German (Germany)"),
        ("pt_BR", "Brazilian Portuguese"),
        ("zh", "Chinese"),
        ("zh-CN", "Simplified Chinese"),
        ("zh-TW", "Traditional Chinese"),
        ("sr@latin", "Serbian (Latin)"),
        ("kor_Hang", "Korean"),
        ("pbt_Arab", "Pashto"),
    ],
)
def test_naming_a_language(label, name):
    assert language_name(label) == name


def test_an_unknown_language_has_no_name():
    with pytest.raises(ValueError, match="'xx' is not a known language"):
        language_name("xx")
