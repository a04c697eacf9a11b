"""XLIFF as its specifications have it: states, white space, limits and what not to translate."""

import pytest
from lxml import etree

from hf_nar.formats.documents import open_document
from hf_nar.formats.drafts import WithDrafts
from hf_nar.formats.files import read_entries
from hf_nar.formats.targets import Target
from tests.formats.test_documents import fill, fill_with_warnings
from tests.formats.test_files import pairs, read
from tests.formats.test_notes import VERSION_1

VERSION_2 = '<xliff xmlns:slr="urn:oasis:names:tc:xliff:sizerestriction:2.0"><file>{}</file></xliff>'
GOOD = "<trans-unit><source>red</source><target>rot</target></trans-unit>"
TRADOS = (
    '<trans-unit><source/><seg-source><mrk mtype="seg" mid="1">dog</mrk></seg-source>{}'
    '<sdl:seg-defs><sdl:seg id="1" {}/></sdl:seg-defs></trans-unit>'
)


def unit_1(source, attributes="", rest=""):
    return f'<trans-unit id="u" {attributes}><source>{source}</source>{rest}</trans-unit>'


def unit_2(*sources, attributes=""):
    segments = "".join(f"<segment><source>{source}</source></segment>" for source in sources)
    return f'<unit id="u" {attributes}>{segments}</unit>'


def opened(folder, content):
    (folder / "a.xlf").write_text(content)
    return open_document(folder / "a.xlf", "en", "de")


def targets(data):
    texts = (etree.tostring(one, with_tail=False).decode() for one in etree.XML(data).iter("target"))
    return [text.partition(">")[2].removesuffix("</target>") for text in texts]


@pytest.mark.parametrize(
    "unit",
    [
        unit_1("dog", rest='<target state-qualifier="rejected-grammar">Hund</target>'),
        unit_1("dog", 'mq:status="Rejected"', "<target>Hund</target>"),
        TRADOS.format('<target><mrk mtype="seg" mid="1">Hund</mrk></target>', 'conf="RejectedSignOff"'),
    ],
)
def test_a_rejected_target_is_skipped_and_counted_unless_asked_for(tmp_path, cli, unit):
    (tmp_path / "a.xlf").write_text(VERSION_1.format(GOOD + unit))
    export = ["memory", "export", tmp_path / "a.xlf", "--src", "en", "--tgt", "de"]
    _, output, errors = cli(*export)
    assert "Hund" not in output
    assert "1 with a rejected target; --with-drafts" in errors
    assert "Hund" in cli(*export, "--with-drafts")[1]


def test_a_job_may_ask_for_drafts(tmp_path, cli, model_folder):
    rejected = unit_1("dog", rest='<target state-qualifier="rejected-length">Köter</target>')
    (tmp_path / "m.xlf").write_text(VERSION_1.format(rejected))
    (tmp_path / "a.txt").write_text("dog\n")
    options = ["--model", model_folder, "--src", "en", "--tgt", "de", "--memory", tmp_path / "m.xlf"]
    assert cli("translate", tmp_path / "a.txt", *options, "--with-drafts")[1] == "Köter\n"


@pytest.mark.parametrize(
    ("unit", "unreviewed", "reviewed"),
    [
        (unit_1("dog"), b"needs-review-translation", b"final"),
        (unit_1("dog", 'approved="yes"'), b'approved="no"', b'approved="yes"'),
        (unit_2("dog"), b'"translated"', b'"reviewed"'),
        (TRADOS.format("", ""), b"Draft", b"Translated"),
    ],
)
def test_our_own_output_is_no_memory_until_it_is_reviewed(tmp_path, caplog, unit, unreviewed, reviewed):
    filled = fill(tmp_path, "a.xlf", VERSION_1.format(GOOD + unit).encode())
    assert len(read(tmp_path, "b.xlf", filled)) == 1
    assert "1 with unreviewed machine translation" in caplog.text
    assert len(read_entries(WithDrafts(tmp_path / "b.xlf"), "en", "de")) == 2
    assert len(read(tmp_path, "b.xlf", filled.replace(unreviewed, reviewed))) == 2


@pytest.mark.parametrize(
    ("unit", "source"),
    [
        (unit_1("Shut the\n     door.\n     Now."), "Shut the door. Now."),
        (unit_1("\n  Shut the\ndoor.\n"), "Shut the door."),
        (unit_1("Shut it.\nNow."), "Shut it.\nNow."),
        (unit_1(" Sum:   %s\n  %s", 'xml:space="preserve"'), " Sum:   %s\n  %s"),
        (f'<group xml:space="preserve">{unit_2("a  NL b")}</group>'.replace("NL", "\n"), "a  \n b"),
    ],
)
def test_a_line_break_is_layout_unless_spaces_are_preserved(tmp_path, unit, source):
    assert opened(tmp_path, VERSION_1.format(unit)).sources == [source]
    memory = VERSION_1.format(unit.replace("</source>", "</source><target>x</target>"))
    assert pairs(read(tmp_path, "b.xlf", memory)) == [(source, "x")]


def test_a_target_preserves_spaces_as_its_source_does(tmp_path):
    unit = unit_1("a\n b").replace("<source", '<source xml:space="preserve"')
    assert b'<target xml:space="preserve"' in fill(tmp_path, "a.xlf", VERSION_1.format(unit).encode())


def test_a_wrapped_source_is_an_exact_match_and_a_key_chooses_its_entry(tmp_path, cli, model_folder):
    rows = "key,en,de\nverb,Empty bin,Eimer leeren\nstate,Empty bin,Leerer Eimer\n"
    (tmp_path / "memory.csv").write_text(rows)
    units = unit_1("Empty\n  bin", 'resname="verb"') + unit_1("Empty bin").replace('"u"', '"state"')
    (tmp_path / "a.xlf").write_text(VERSION_1.format(units))
    options = ["--model", model_folder, "--src", "en", "--tgt", "de", "--memory", tmp_path / "memory.csv"]
    assert targets(cli("translate", tmp_path / "a.xlf", *options)[1]) == ["Eimer leeren", "Leerer Eimer"]


@pytest.mark.parametrize(
    ("unit", "limit", "warning"),
    [
        (unit_1("Big", 'maxwidth="4" size-unit="char"'), 4, ""),
        (unit_1("<g>Big</g>", 'maxwidth="3"'), 3, "it has 4 characters, and the limit is 3"),
        (f'<group maxbytes="4">{unit_1("Big")}</group>', 4, "it has 5 bytes, and the limit is 4"),
        (unit_1("Big", 'maxwidth="40" size-unit="pixel"'), 3, "may not fit the limit of 40 (pixel)"),
        (unit_2("Big", "Big", attributes='slr:sizeRestriction="2,7"'), None, "it has 8 characters"),
    ],
)
def test_a_target_past_its_limit_gets_a_warning(tmp_path, unit, limit, warning):
    document = opened(tmp_path, VERSION_2.format(unit))
    assert document.usages[0].max_width == limit
    data, warnings = document.filled([Target(text.replace("Big", "Groß"), 100) for text in document.sources])
    assert [warning in text for text in warnings] == [True] * bool(warning)
    assert warning in data.decode()


NO = '<sm id="m" translate="no"/>'
END = '<em startRef="m"/>'


@pytest.mark.parametrize(
    ("unit", "sources", "expected"),
    [
        (unit_2(f"red {NO}dog{END}"), ["red <g1/>"], [f"RED {NO}dog{END}"]),
        (
            unit_2(f"red {NO}dog.", "dog.", f"dog{END} red"),
            ["red <g1/>", "<g1/>", "<g1/> red"],
            [f"RED {NO}dog.", "dog.", f"dog{END} RED"],
        ),
        (
            unit_2(f'<pc id="1">red {NO}dog</pc> dog{END} red'),
            ["<g1>red <g2/></g1><g4/> red"],
            [f'<pc id="1">RED {NO}dog</pc> dog{END} RED'],
        ),
        (
            unit_2('<mrk translate="no">dog <mrk translate="yes">red</mrk></mrk>'),
            ["<g1/><g2>red</g2><g4/>"],
            ['<mrk translate="no">dog <mrk translate="yes">RED</mrk></mrk>'],
        ),
        (
            unit_2('dog <mrk translate="yes">red</mrk> dog', "dog", attributes='translate="no"'),
            ["red"],
            ['dog <mrk translate="yes">RED</mrk> dog'],
        ),
        (
            unit_2(f'dog <sm id="m" translate="yes"/>red{END} dog', attributes='translate="no"'),
            ["red"],
            [f'dog <sm id="m" translate="yes"/>RED{END} dog'],
        ),
        (
            unit_1('red <mrk mtype="protected">dog</mrk>'),
            ["red <g1/>"],
            ['RED <mrk mtype="protected">dog</mrk>'],
        ),
    ],
)
def test_the_innermost_translate_attribute_holds(tmp_path, unit, sources, expected):
    assert opened(tmp_path, VERSION_2.format(unit)).sources == sources
    assert targets(fill(tmp_path, "a.xlf", VERSION_2.format(unit).encode())) == expected


def test_the_branches_that_a_plural_gains_have_their_tags(tmp_path):
    message = "{n, plural, few {TAG a} other {TAG b}}"
    content = VERSION_1.format(unit_1('{n, plural, other {<x id="n"/> c}}')).encode()
    data, warnings = fill_with_warnings(tmp_path, "a.xlf", content, lambda _: message.replace("TAG", "<g1/>"))
    assert (targets(data), warnings) == ([message.replace("TAG", '<x id="n"/>')], [])


def test_a_unit_of_many_marks_takes_linear_time(tmp_path):
    marks = "".join(f'<mrk mtype="seg" mid="{n}">dog</mrk>' for n in range(2500))  # a minute, if quadratic
    filled = fill(
        tmp_path, "a.xlf", VERSION_1.format(unit_1("", rest=f"<seg-source>{marks}</seg-source>")).encode()
    )
    assert len(read(tmp_path, "b.xlf", filled.replace(b"needs-review-translation", b"final"))) == 2500
