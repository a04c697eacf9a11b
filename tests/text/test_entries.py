import pytest

from hf_nar.text.entries import Entry, best_entry

PLAIN, MSGCTXT = Entry("1", "Open", "Auf"), Entry("2", "Open", "Offen", "state")
KEYED, OTHER_KEY = Entry("menu", "Open", "Öffnen", "menu"), Entry("door", "Open", "Geöffnet", "door")


@pytest.mark.parametrize(
    ("oldest_first", "context", "best"),
    [
        ([MSGCTXT, PLAIN], "state", MSGCTXT),
        ([PLAIN, MSGCTXT], "", PLAIN),
        ([KEYED, OTHER_KEY], "menu", KEYED),
        ([PLAIN, KEYED], "", KEYED),
        ([PLAIN, KEYED], "door", KEYED),
        ([KEYED, PLAIN], "menu", PLAIN),
    ],
)
def test_a_key_chooses_without_undoing_a_correction_or_a_memorys_priority(oldest_first, context, best):
    assert best_entry(oldest_first, context, "") == best
