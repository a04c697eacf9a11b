import pytest

from hf_nar.formats.files import is_hub_name
from hf_nar.formats.registry import FORMATS, Format
from hf_nar.formats.targets import Filled
from hf_nar.formats.units import Unit


def read_arrows(path, src_lang, tgt_lang):
    return [Unit(None, *line.split(" -> ")) for line in path.read_text().splitlines()]


class ArrowDocument:
    def __init__(self, path, src_lang, tgt_lang):
        self.src_lang, self.tgt_lang = "en", "de"
        self.sources = [unit.source for unit in read_arrows(path, src_lang, tgt_lang)]

    def filled(self, targets):
        pairs = zip(self.sources, targets, strict=True)
        return Filled("".join(f"{source} -> {target.text}\n" for source, target in pairs).encode())


@pytest.fixture
def arrows():
    row = Format("arrows", (".arrows",), read_arrows, ArrowDocument, is_bilingual=True)
    FORMATS.append(row)
    yield
    FORMATS.remove(row)


def test_one_row_makes_a_format_a_memory_and_a_document(arrows, cli, model_folder, tmp_path):
    memory, document = tmp_path / "memory.arrows", tmp_path / "new.ARROWS"
    memory.write_text("red dog -> roter Hund\ntree -> Baum\n")
    document.write_text("tree -> \nred dog -> \n")
    assert cli("translate", document, "--model", model_folder, "--memory", memory, "-o", document)[0] == 0
    assert document.read_text() == "tree -> Baum\nred dog -> roter Hund\n"
    assert not is_hub_name("mistyped/memory.arrows")
