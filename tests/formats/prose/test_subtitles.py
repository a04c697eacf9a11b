import html

import pysubs2
import pytest
from hypothesis import given

from tests.formats.prose.stand_ins import filled, hostile_text, opened, squeezed, translated

SRT = """1
00:00:01,000 --> 00:00:02,000 X1:40 X2:600
{{\\an8}}<i>{0} {0}
{0} {0}</i>

2
00:00:02,000 --> 00:00:03,000
<font color="red">{0}</font> {0}.

7
00:00:03,000 --> 00:00:04,000
- {0}?
- {0}!

8
00:00:04,000 --> 00:00:05,000
♪ 12 ♪
"""
VTT = """WEBVTT - keep
Language: {lang}

STYLE
::cue(b) {{ color: red }}

NOTE keep
this too

keep
00:01.000 --> 00:02.000 line:0 align:start
<v.loud Mary Ann>{0} &amp; <c.red>{0}</c>
<v Bob>{0}

00:02.000 --> 00:03.000
{0} <00:02.500>{0}
"""


def cues(*texts, seconds=1):
    return "".join(
        f"{number}\n00:00:{number * seconds:02},000 --> 00:00:{number * seconds:02},900\n{text}\n\n"
        for number, text in enumerate(texts, 1)
    )


@pytest.mark.parametrize(("suffix", "page"), [(".srt", SRT), (".vtt", VTT)], ids=["srt", "vtt"])
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_only_text_and_language_change(suffix, page, encoding, line_end):
    def saved(word, lang):
        return page.format(word, lang=lang).replace("\n", line_end).encode(encoding)

    assert filled(opened(suffix, saved("text", "en"))) == saved("TEXT", "de")


@pytest.mark.parametrize(
    ("content", "sources"),
    [
        (cues("If it\nrains,", "we stay.", "Good."), ["If it rains, we stay.", "Good."]),
        (cues("If it rains...", "...we stay...", "Good"), ["If it rains... ...we stay...", "Good"]),
        (cues("- Stay.\n- If it", "rains", "- No"), ["Stay.", "If it rains", "No"]),
        (cues("Hello", "[music]", "Bye"), ["Hello", "[music]", "Bye"]),
        (cues("Part one", "Part two", seconds=5), ["Part one", "Part two"]),
        (cues(*["a"] * 13), [" ".join("a" * 12), "a"]),
        (cues("<i>If it</i>\n<i>rains</i>", "we stay."), ["If it rains we stay."]),
        ("00:00:01.0 --> 00:00:02.0\nOne.\n2 \n0:0:3,0-->0:0:4,0\n\nTwo\n\nlines.", ["One.", "Two lines."]),
        (cues("Mr\\hBig\\Nleft."), ["Mr\xa0Big left."]),
        (cues("Born in", "1984.", "Good"), ["Born in 1984.", "Good"]),
        (cues("Ask Mr.", "Big.", "No.", "So do I.", "Good"), ["Ask Mr. Big.", "No.", "So do I.", "Good"]),
        (cues("MAN 2: Hello\nANN: Hi", "there"), ["MAN 2: Hello", "ANN: Hi there"]),
        (cues("3", "2"), []),
        ("\n", []),
    ],
)
def test_segments(content, sources):
    assert opened(".srt", content).sources == sources


@pytest.mark.parametrize(
    ("translation", "texts"),
    [
        (
            "Wenn es morgen regnet, bleiben wir <g1>zu Hause</g1>.",
            ["<i>Wenn es\nmorgen regnet,</i>", "bleiben wir <b>zu Hause</b>."],
        ),
        (
            "Wenn es <g1>morgen regnet, bleiben</g1> wir zu Hause.",
            ["<i>Wenn es\n<b>morgen regnet,</b></i>", "<b>bleiben</b> wir zu Hause."],
        ),
        ("<g1>Ja</g1>.", ["<i><b>Ja</b>.</i>", "<b>Ja</b>."]),
    ],
)
def test_a_sentence_is_shared_out_again(translation, texts):
    content = cues("<i>If it rains\ntomorrow,</i>", "we will stay <b>at home</b>.")
    assert translated(".srt", content, translation) == cues(*texts)


@given(hostile_text)
@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
def test_a_translation_stays_text(suffix, text):
    content = cues("One\ntwo.", "Three.")
    if suffix == ".vtt":
        content = "WEBVTT\n\n" + content.replace(",", ".")
        text = text.replace("\\N", "")  # pysubs2 takes it for a line break here too
    written = translated(suffix, content, f"a{text}a")
    events = pysubs2.SSAFile.from_string(written, format_=suffix[1:])
    assert [(event.start, event.end) for event in events] == [(1000, 1900), (2000, 2900)]
    assert written.count("\n\n") == content.count("\n\n")
    for event in events:
        shown = event.text.replace("\\N", " ")
        shown = html.unescape(shown) if suffix == ".vtt" else shown
        assert squeezed(shown.replace("\u2060", "")) == squeezed(f"a{text}a")


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".srt", "Hello\n", "It is not SRT"),
        (".srt", cues("One") + "2\n00:00:02,000 -> 00:00:03,000\nTwo", "Line 6 is not a timing"),
        (".srt", cues("Café").encode("cp1252"), "Line 3 is not UTF-8"),
        (".srt", cues("<b>" * 300), "limit of 256"),
        (".vtt", cues("One"), "It is not WebVTT"),
        (".vtt", "WEBVTT\n\n00:01.000 --> soon\nOne", "Line 3 is not a timing"),
    ],
)
def test_refusals(suffix, content, message):
    with pytest.raises(ValueError, match=message):
        opened(suffix, content)
