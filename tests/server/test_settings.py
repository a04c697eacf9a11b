import pytest

from hf_nar.server.settings import Settings

PAIR = '[[customers.{0}.pairs]]\nmodel = "google-t5/t5-small"\nsrc = "en"\ntgt = "de"\n'
ACME = PAIR.format("acme")


def test_paths_start_from_the_file_however_it_was_saved(tmp_path):
    text = f'uploads = "up"\n{ACME}memory = ["store", "org/hub-store"]\nglossary = "terms/a.tsv"\n'
    text += 'prompt = "{text}\\nGerman:"'
    (path := tmp_path / "settings.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    settings = Settings.read(path, {"port": 1})
    (pair,) = settings.customers["acme"].pairs
    assert (settings.host, settings.port, settings.uploads) == ("127.0.0.1", 1, str(tmp_path / "up"))
    assert (pair.model, pair.memory) == ("google-t5/t5-small", [str(tmp_path / "store"), "org/hub-store"])
    assert (pair.glossary, pair.prefix) == ([str(tmp_path / "terms" / "a.tsv")], "{text}\nGerman:")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "customers: It is missing"),
        ("port = ", "Invalid value"),
        (f"port = 70000\n{ACME}", "port: "),
        (ACME.replace("model =", "modle ="), "customers.acme.pairs.1.modle: There is no such setting"),
        (f'host = "0.0.0.0"\n{ACME}', "needs an API key"),
        (f'[customers.acme]\napi_key = ""\n{ACME}', "api_key: It must be"),
        (f'[customers.acme]\nmodel_tag = "b"\n{ACME}{PAIR.format("b")}', "those of acme and b"),
        (f'[customers.acme]\napi_key = "acme"\nmodel_tag = "acme"\n{ACME}', "those of acme"),
    ],
)
def test_a_mistake_in_the_file_is_one_line_that_names_it(cli, tmp_path, text, cause):
    (path := tmp_path / "settings.toml").write_text(text)
    code, _, errors = cli("serve", "--settings", path)
    assert (code, errors.count("\n")) == (1, 1)
    assert errors.startswith(f"hf-nar: error: {path}: ")
    assert cause in errors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Give --model or --settings"),
        ("--model m --host 0.0.0.0", "needs an API key"),
        ("--settings s.toml --api-key k", "--api-key belongs in the file"),
        ("--model m --port 0 --src en --tgt de --glossary absent.tsv", "absent.tsv"),
        ("--model m --port {port}", "Cannot listen on 127.0.0.1"),
    ],
)
def test_a_mistake_on_the_command_line_is_one_line_that_names_it(cli, served, arguments, cause):
    code, _, errors = cli("serve", *arguments.format(port=served.port).split())
    assert (code, errors.count("\n")) == (1, 1)
    assert cause in errors
