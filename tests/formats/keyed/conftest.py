import pytest

from hf_nar.formats.documents import open_document
from hf_nar.formats.targets import Target


def shout(text):
    """Changes the words that the samples use as text, and none that they use as syntax."""
    for word in ("dog", "cat", "Red"):
        text = text.replace(word, word.upper())
    return text


@pytest.fixture(scope="session")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")

    def run(name, content, tgt="de", existing=None):
        paths = folder / name, folder / f"old-{name}"
        for path, data in zip(paths, (content, existing or ""), strict=True):
            path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return open_document(paths[0], "en", tgt, existing=None if existing is None else paths[1])

    return run


@pytest.fixture(scope="session")
def translated(opened):
    def run(name, content, translate=shout, **options):
        document = opened(name, content, **options)
        data = document.filled([Target(translate(source)) for source in document.sources]).data
        return data if isinstance(content, bytes) else data.decode()

    return run


@pytest.fixture(scope="session")
def warned(opened):
    def run(name, content, translate=shout, **options):
        document = opened(name, content, **options)
        return "\n".join(document.filled([Target(translate(text)) for text in document.sources]).warnings)

    return run
