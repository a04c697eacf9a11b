import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text.glossary import Term
from hf_nar.text.term_checks import SourceTerms, term_flags
from hf_nar.text.terms import Glossary

SOURCES = [
    "password",
    "table",
    "table view",
    "view",
    "entry",
    "IT",
    "R&D",
    "C++",
    "C",
    "user's guide",
    "datastore",
    "name",
]
ENGLISH = Glossary([Term(source, ("x",)) for source in SOURCES], "en", "de")


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("PASSWORD and Passwords", [("password", "PASSWORD"), ("password", "Passwords")]),
        ("Two entries, two datastores", [("entry", "entries"), ("datastore", "datastores")]),
        ("Open the table views", [("table view", "table views")]),
        ("A table-view", [("table view", "table-view")]),
        ("Close the table. View it.", [("table", "table"), ("view", "View")]),
        ("A stable preview", []),
        ('<table name="view">{password}</table> %(entry)s https://example.org/view', []),
        ("user_name name_of password.txt app.name", []),
        ("Ask IT about it. It works.", [("IT", "IT")]),
        ("Ask R&D.", [("R&D", "R&D")]),
        ("A password-protected close-on-entry-policy", [("password", "password")]),
        ("Run --table on /etc/view, table/name/ or a table/entry", [("table", "table"), ("entry", "entry")]),
        ("C++ or C", [("C++", "C++"), ("C", "C")]),
        ("The user’s guide", [("user's guide", "user’s guide")]),
        ("Your pass\u00adword", [("password", "pass\u00adword")]),
    ],
)
def test_a_term_is_found_in_any_case_and_ending_but_not_in_markup_or_a_word(source, found):
    assert [(term.source, source[start:end]) for term, start, end in ENGLISH.find(source)] == found


@pytest.mark.parametrize(
    ("language", "term", "source", "written"),
    [
        ("de", "Zeitraum", "In allen Zeiträumen", "Zeiträumen"),
        ("ru", "учётная запись", "Нет учётной записи", "учётной записи"),
        ("fr", "mot de passe", "Les mots de passe", "mots de passe"),
        ("zh", "密码", "请输入密码。", "密码"),
        ("ko", "비밀번호", "비밀번호를 입력하세요", "비밀번호를"),
    ],
)
def test_terms_are_found_in_other_languages(language, term, source, written):
    ((_, start, end),) = Glossary([Term(term, ("x",))], language, "en").find(source)
    assert source[start:end] == written


@pytest.mark.parametrize(
    ("target", "translation", "written"),
    [
        ("Kennwort", "Alle Kennwörter", "Kennwörter"),
        ("Tabelle", "Die Zieltabellen", "Zieltabellen"),
        ("Typ", "Der Regeltyp", "Regeltyp"),
        ("erstellen", "Es wurde erstellt", "erstellt"),
        ("freigeben", "Geben Sie die Datei frei.", "Geben"),
        ("personenbezogene Daten", "Mit personenbezogenen Daten", "personenbezogenen Daten"),
        ("Suchkonfiguration", "Die Such-Konfigurationen", "Such-Konfigurationen"),
        ("Art", "Am Start", None),
        ("freigeben", "Geben Sie frei wählbare Namen an.", None),
        ("Kennwort", "Das {Kennwort}", None),
    ],
)
def test_a_translation_may_inflect_or_compound_a_term(target, translation, written):
    places = ENGLISH.places([target], translation)
    assert [translation[start:end] for start, end in places] == [written] * bool(written)


def messages(terms, source, translation):
    faults = SourceTerms(Glossary(terms, "en", "de"), source).faults(translation)
    return [flag.message for flag in term_flags(faults, "it")]


def test_a_synonym_will_do_and_a_forbidden_term_will_not():
    terms = [Term("password", ("Kennwort", "Zugangscode"), ("Passwort",))]
    assert messages(terms, "A password", "Ein Zugangscode") == []
    assert messages(terms, "A word", "Ein Passwort") == []
    assert messages(terms, "Passwords", "Passwörter") == [
        "it lacks 'Kennwort' or 'Zugangscode', the term for 'password'",
        "it has 'Passwort', which is forbidden for 'password'",
    ]


def test_a_command_in_capitals_may_stay_as_it_is():
    terms = [Term("table", ("Tabelle",))]
    assert messages(terms, "Use ALTER TABLE here", "Hier ALTER TABLE nutzen") == []
    assert messages(terms, "Do NOT DROP THE TABLE", "Den TISCH NICHT löschen") == [
        "it lacks 'Tabelle', the term for 'table'"
    ]


def test_of_an_allowed_and_a_forbidden_term_in_one_word_the_longer_counts():
    assert messages([Term("account", ("Benutzerkonto",), ("Konto",))], "account", "Benutzerkonto") == []
    assert messages([Term("account", ("Konto",), ("Benutzerkonto",))], "account", "Benutzerkonto") == [
        "it has 'Benutzerkonto', which is forbidden for 'account'"
    ]


@given(st.lists(st.sampled_from([*SOURCES, "the", "<b>", "</b>", ",", "%s", "-", "\n"])).map(" ".join))
def test_sightings_are_in_order_and_never_overlap(source):
    edges = [edge for _, *place in ENGLISH.find(source) for edge in place]
    assert edges == sorted(set(edges))
