import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_nar.text.sentences import sentence_ends, split_sentences, split_to_fit


def assert_split_at_bars(marked, language):
    assert split_sentences(marked.replace("|", ""), language) == marked.split("|")


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("ur", "یہ گھر ہے۔ |وہ کتاب ہے۔"),
        ("am", "ይህ ቤት ነው። |ያ መጽሐፍ ነው።"),
        ("am", "ይህ ቤት ነው፡፡|ያ ምንድን ነው፧ |መጽሐፍ ነው።"),
        ("ar", "وصل د. أحمد. |هل رأيته؟ |نعم."),
        ("hi", "डॉ. शर्मा आए।|वे गए। |ठीक है।"),
        ("sa", "धर्मः रक्षति ॥१॥ |सत्यं वद ॥२॥"),
        ("hy", "Սա տուն է։ |Դա գիրք է: |Այո։"),
        ("el", "Τι κάνεις; |Είμαι καλά."),
        ("ka", "ეს სახლია. |ის წიგნია."),
        ("my", "ဒါအိမ်ပါ၊ ကြီးတယ်။ |ဒါစာအုပ်ပါ။"),
        ("km", "នេះជាផ្ទះ។ |នោះជាសៀវភៅ។"),
        ("bo", "འདི་ཁང་པ་རེད། །|དེ་དེབ་རེད། |ཡག་པོ་འདུག"),
        ("sat", "ᱱᱚᱣᱟ ᱚᱲᱟᱜ ᱠᱟᱱᱟ᱾ |ᱚᱱᱟ ᱯᱩᱛᱷᱤ ᱠᱟᱱᱟ᱾"),
        ("ja", "「行こう。」と言った。|「本当？！」|値は３．５です．|はい｡"),
        ("zh", "他说：“走吧。”|我们走了。"),
        ("ko", "네. |알겠습니다."),
        ("ru", "Он жил на ул. Ленина. |Это т.е. дом."),
        ("de", "Am 3. Mai kam er bzw. sie. |Das ist z. B. gut."),
        ("en", "Wait; Then go: Now."),
    ],
)
def test_each_script_has_its_own_stops(language, marked):
    assert_split_at_bars(marked, language)


@pytest.mark.parametrize(
    "marked",
    [
        "many thanks. |it works now. |see you",
        "Hm... perhaps not. |fine, drop it. |how is the dog?",
        "Is it late? |we should go! |come on",
        "The disk is damaged. |replace it.",
        "Error! |cannot read the file",
        "The file is damaged. |\ue000 was not read.",
        "ask mr. jones or dr. li",
        "the max. size of an env. variable is approx. ten kB, incl. its name",
        "cannot read cfg. file",
        "Use the elev. level here.",
        "opt. argument",
        "bring pens, paper, etc. to school",
        'she asked "why?" and left',
        "log in to Yahoo! mail, or type ? for help",
        "wait... then go on",
        "1. open the lid",
        "see the manual. www.example.org has it",
    ],
)
def test_a_small_letter_starts_a_sentence_but_not_after_an_abbreviation(marked):
    assert_split_at_bars(marked, "en")


@pytest.mark.parametrize(
    "marked",
    [
        "Thanks for the help. |it works",
        "It has ended.|Then we left.",
        "یہ گھر ہے۔ |وہ کتاب ہے۔",
        "Es sind ca. zehn bzw. elf inkl. der Kinder, z. B. am 3. Mai",
        "Stop • if ill",
    ],
)
def test_where_a_sentence_may_end(marked):
    places = [place for place, character in enumerate(marked) if character == "|"]
    assert sentence_ends(marked.replace("|", "")) == places


def test_a_long_sentence_is_cut_at_its_own_script_s_comma_and_never_inside_a_letter():
    assert split_to_fit("ذهب، ثم عاد إلى", lambda text: len(text) < 12) == ["ذهب، ", "ثم عاد إلى"]
    assert split_to_fit("ที่ที่ที่", lambda text: len(text) < 5) == ["ที่"] * 3


@given(st.lists(st.sampled_from([*'aÄ好。.?!؟።། ;"」•1\ue000', "word", "Word"]), min_size=1).map("".join))
def test_splitting_loses_nothing(text):
    sentences = split_sentences(text, "en")
    assert "".join(sentences) == text
    assert all(sentences)
