from hypothesis import given
from hypothesis import strategies as st

from hf_nar.server.long_texts import cut


def test_a_text_is_cut_after_sentences_and_lines_but_not_inside_an_element():
    text = "<p>One here. Two here.\nThree <g>is. Long</g> too. Four.</p>"
    assert cut(text, "en", 12) == [
        "<p>",
        "One here. ",
        "Two here.\n",
        "Three <g>is. Long</g> too. ",
        "Four.",
        "</p>",
    ]
    assert cut("One here. Two here. Three.", "en", 20) == ["One here. Two here. ", "Three."]


@given(st.lists(st.sampled_from(["Word", ". ", "\n", " ", "<b>", "</b>", "{0}", "\r\n", "。"])).map("".join))
def test_the_parts_join_back_into_the_text(text):
    assert "".join(cut(text, "en", 8)) == text
