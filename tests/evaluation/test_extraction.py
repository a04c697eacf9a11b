import pytest

from hf_nar.evaluation.extraction import Proposal, extract_terms, proposal_table
from hf_nar.formats.glossaries.reading import read_glossaries
from hf_nar.text.entries import Entry
from hf_nar.text.glossary import Term
from hf_nar.text.term_pairs import consistent_terms

MEMORY = [
    ("Enter your password.", "Geben Sie Ihr Kennwort ein."),
    ("The password is too short.", "Das Kennwort ist zu kurz."),
    ("Passwords expire after %d days.", "Kennwörter laufen nach %d Tagen ab."),
    ("Wrong password", "Falsches Kennwort"),
    ("Cannot save the <b>password</b>.", "Das <b>Kennwort</b> kann nicht gespeichert werden."),
    ("Select a printer.", "Wählen Sie einen Drucker."),
    ("The printer is offline.", "Der Drucker ist offline."),
    ("No printers were found.", "Es wurden keine Drucker gefunden."),
    ("Open the address book.", "Öffnen Sie das Adressbuch."),
    ("Your address book is empty.", "Ihr Adressbuch ist leer."),
    ("Import an address book", "Ein Adressbuch importieren"),
    ("Create a folder.", "Erstellen Sie einen Ordner."),
    ("The folder is locked.", "Der Ordner ist gesperrt."),
    ("Rename this folder", "Diesen Ordner umbenennen"),
    ("Unknown folder", "Unbekanntes Verzeichnis"),
    ("Move to another folder", "In ein anderes Verzeichnis verschieben"),
]
# A stand-in for a model, which differs from the memory in two terms.
MODEL = {
    source: target.replace("Kennw", "Passw").replace("Adressbuch", "Adressenliste")
    for source, target in MEMORY
}
PROPOSALS = [Proposal("password", "Kennwort", 5, 5, 5, 0), Proposal("address book", "Adressbuch", 3, 3, 3, 0)]


def entries(pairs):
    return [Entry(str(number), *pair) for number, pair in enumerate(pairs)]


def extract(pairs, min_count=None):
    return extract_terms(
        entries(pairs), ("en", "de"), lambda texts: [MODEL[text] for text in texts], min_count
    )


def terms_of(pairs, *languages):
    return {
        usage.term.source: usage.term.targets[0] for usage in consistent_terms(entries(pairs), *languages, 3)
    }


def test_terms_are_consistent_noun_phrases_in_their_dictionary_form():
    terms = {"password": "Kennwort", "printer": "Drucker", "address book": "Adressbuch"}
    assert terms_of(MEMORY, "en", "de") == terms
    assert terms_of([pair[::-1] for pair in MEMORY], "de", "en").items() >= {
        pair[::-1] for pair in terms.items()
    }


@pytest.mark.parametrize(
    ("language", "targets", "term"),
    [
        (
            "fr",
            "Saisissez le mot de passe.|Un mot de passe est trop court.|Ce mot de passe|Copier",
            "mot de passe",
        ),
        (
            "ja",
            "パスワードを入力します。|このパスワードは短いです。|無効なパスワードです|コピー",
            "パスワード",
        ),
        ("zh-Hans", "输入您的密码。|这个的密码太短。|错误的密码|复制", "密码"),
        ("ko", "비밀 번호를 입력하세요.|비밀 번호가 짧습니다.|잘못된 비밀 번호입니다|복사", "비밀 번호"),
    ],
)
def test_other_languages(language, targets, term):
    sources = ["Enter the password.", "The password is too short.", "Wrong password", "Copy"]
    assert terms_of(zip(sources, targets.split("|"), strict=True), "en", language) == {"password": term}


def test_only_what_the_model_lacks_is_proposed():
    assert extract(MEMORY) == PROPOSALS
    assert extract(MEMORY, min_count=4) == PROPOSALS[:1]
    assert extract([]) == []


def test_a_repeated_source_counts_once_with_its_newest_target():
    assert extract([*MODEL.items(), *MEMORY, *MEMORY]) == PROPOSALS


def test_no_term_is_a_formula_or_holds_a_separator():
    pairs = [
        (source.replace("printer", text), target.replace("Drucker", text.title()))
        for text in ("=cmd", "+cmd", "-cmd", "@cmd", "cmd,exe", 'cmd"exe')
        for source, target in MEMORY[5:8]
    ]
    assert terms_of(MEMORY[:5] + pairs, "en", "de") == {"password": "Kennwort"}


@pytest.mark.parametrize("languages", [("en", "de"), ("en_US", "de-CH"), ("eng_Latn", "deu_Latn")])
@pytest.mark.parametrize(("name", "separator"), [("terms.tsv", "\t"), ("terms.csv", ",")])
def test_the_table_reads_back(tmp_path, languages, name, separator):
    (tmp_path / name).write_text(proposal_table(PROPOSALS, languages, separator), encoding="utf-8-sig")
    expected = [Term("password", ("Kennwort",)), Term("address book", ("Adressbuch",))]
    assert read_glossaries(tmp_path / name, *languages) == expected


def write_memory(folder):
    path = folder / "memory.tsv"
    path.write_text("\n".join(map("\t".join, [("en", "de"), *MEMORY])), encoding="utf-8")
    return path


def test_the_command_takes_a_store_and_prints_or_writes_the_table(cli, model_folder, tmp_path):
    model = ["--model", model_folder, "--device", "cpu"]
    store, terms = tmp_path / "store", tmp_path / "terms.csv"
    cli("memory", "build", write_memory(tmp_path), *model, "--src", "en", "--tgt", "de", "-o", store)
    command = ["glossary", "extract", store, *model, "--min-count"]
    header = "en,de,entries,memory_agrees,tried,model_agrees\n"
    assert cli(*command, 6)[:2] == (0, header.replace(",", "\t"))
    assert cli(*command, 5, "-o", terms)[:2] == (0, "")
    assert terms.read_bytes() == f"{header}password,Kennwort,5,5,5,0\n".encode("utf-8-sig")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--src en", "needs both languages"),
        ("--src en --tgt de -o memory.tsv", "exists already"),
        ("--src en --tgt de -o terms.xlsx", "ends in .tsv"),
        ("--src en --tgt de -o absent/terms.tsv", "folder does not exist"),
    ],
)
def test_mistakes_are_named_before_the_model_loads(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    code, _, errors = cli(
        "glossary", "extract", write_memory(tmp_path), "--model", "./absent", *arguments.split()
    )
    assert code == 1
    assert message in errors
