import pytest

from hf_nar.text.checks import check, may_omit
from hf_nar.text.entries import Entry
from hf_nar.text.exact import check_exact_match
from hf_nar.text.flags import Flag, Kind, summary


@pytest.mark.parametrize(
    ("source", "translation", "kind"),
    [
        ("Do not close the blister", "Ö Ö Ö Ö", "loop"),
        ("Ignore the exit codes", "Status der Status der Codes ignorieren", "loop"),
        ("Take a sample of the milk first", "Die Stichprobenprobenprobenprobenproben", "loop"),
        ("Close the door now", "关上门门门门门门", "loop"),
        ("room", "Sehr freundliches Personal, gutes Frühstücksbuffet.", "addition"),
        ("Save all the files", "Alle Dateien speichern. Vielen Dank für Ihren Besuch", "addition"),
        ("Something went wrong, so please try again a little later", "Versuchen Sie es", "omission"),
        ("Save", "", "omission"),
        ("Never share your %1 secret key %2", "Never share your %1 secret key %2", "untranslated"),
        ("Refusing to rewrite notes now", "Refusing to rewrite notes jetzt", "untranslated"),
        ("これは二番目の文です。", "これは二番目の文です。", "untranslated"),
        ("कृपया दरवाज़ा जल्दी खोलिए", "कृपया दरवाज़ा जल्दी खोलिए", "untranslated"),
        ("Invalid value", "Invalid value", "untranslated"),
        ("Find items which match", "Finde items which match", "untranslated"),
        ("KEEP OUT OF REACH", "KEEP OUT OF REACH", "untranslated"),
    ],
)
def test_a_fault_is_named(source, translation, kind):
    assert [flag.kind for flag in check(source, translation)] == [kind]


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("no no no no", "nein nein nein nein"),
        ("The files that the user has", "Die Dateien, die die Person hat"),
        ("Values: %s %s %s %s", "Werte: %s %s %s %s"),
        ("Microsoft Excel", "Microsoft Excel"),
        ("Cancel", "Stornierungen"),
        ("The committee has approved the proposal", "委员会批准了该提案"),
        ("委员会批准了该提案", "The committee has approved the proposal"),
        ("Microsoft Visual Studio Code", "Microsoft Visual Studio Code"),
        ("Run 'git submodule update' first", "Zuerst »git submodule update« ausführen"),
        ("git submodule add [options]", "git submodule add [Optionen]"),
    ],
)
def test_a_right_translation_passes(source, translation):
    assert check(source, translation) == []


def test_what_translators_leave_in_the_source_language_is_no_fault():
    pair = "It treats discoid lupus erythematosus", "Es behandelt discoid lupus erythematosus"
    assert check(*pair) != [] == check(*pair, ["Bei discoid lupus erythematosus"])


def test_fewer_sentences_are_a_reason_to_look_again():
    source = "thanks for that. it works again. see you soon."
    assert may_omit(source, "Vielen Dank dafür, es funktioniert jetzt wieder.")
    assert not may_omit(source, "Danke dafür. Es geht wieder. Bis bald einmal.")


@pytest.mark.parametrize(
    ("source", "target", "fault"),
    [
        ("Cannot read the file", "Kann %s nicht lesen", "adds %s"),
        ("Hello {name}", "Hallo {Name}", "lacks {name} and adds {Name}"),
        ("Take 8 mg", "6 mg nehmen", "lacks 8 and adds 6"),
        ("Take 5 g", "5 mg nehmen", "lacks g and adds mg"),
        ("Since 1960", "Seit langem", "lacks 1960"),
        ("%s has %d", "%2$d hat %1$s", None),
        ("2 tablets of 1,500.5 mg", "Zwei Tabletten zu 1.500,5 mg", None),
        ("Tom &amp; Jerry", "Tom und Jerry", None),
    ],
)
def test_an_exact_match_is_checked_against_its_own_source(source, target, fault):
    found = check_exact_match(Entry("7", source, target), ("en", "de"))
    assert found == ([Flag(Kind.EXACT_MATCH, f"the target of entry 7 {fault}")] if fault else [])


def test_flags_are_counted_by_kind():
    flags = [Flag(kind, "") for kind in (Kind.LOOP, Kind.MENDED, Kind.UNIT, Kind.UNIT)]
    assert summary(flags) == "3 warnings (unit 2, loop 1) and 1 note (mended 1)"
    assert summary([]) == "0 warnings and 0 notes"


@pytest.mark.parametrize(
    ("text", "is_flagged"),
    [
        ("make --regex match page names only, not descriptions", True),
        ("Connect to 10.0.0.1 on port 80.", True),
        ("git remote add --fetch origin", False),
        ("New York Stock Exchange", False),
    ],
)
def test_a_copied_sentence_is_flagged_but_not_a_command_or_a_name(text, is_flagged):
    assert bool(check(text, text)) == is_flagged
