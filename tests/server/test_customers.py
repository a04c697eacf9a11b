import io

import deepl
import pytest

from tests.server.serving import CODES, EN_DE, new_store, pair, serving, sole

REMOTE = {"Host": "translate.example"}


@pytest.fixture(scope="module")
def server(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    access = {"both": {"api_key": "key-1", "model_tag": "tag-1"}, "keyed": {"api_key": "key-2"}, "tagged": {}}
    customers = {
        name: own | {"pairs": [pair(memory=new_store(folder / name, tiny_model, [("red house", name)]))]}
        for name, own in access.items()
    }
    with serving(tiny_model, {"customers": customers}) as client:
        yield client


def in_each_protocol(server, name, headers):
    texts = {"text": "red house", "target_lang": "DE"}
    return [
        server.post("/translate", json=EN_DE | {"q": "red house", "api_key": name}, headers=headers),
        server.post(
            "/v2/translate", json=texts, headers=headers | {"Authorization": f"DeepL-Auth-Key {name}"}
        ),
        server.post("/v2/translate", data=texts | {"auth_key": name}, headers=headers),
        server.get(
            "/MtRestService/Translate",
            params=CODES | {"input": "red house", "modelTag": name},
            headers=headers,
        ),
        server.post("/api/search", json={"src": "en", "tgt": "de", "api_key": name}, headers=headers),
    ]


@pytest.mark.parametrize(
    ("name", "headers", "customer"),
    [
        ("key-1", {}, "both"),
        ("key-2", REMOTE, "keyed"),
        ("tag-1", {}, "both"),
        ("tagged", {}, "tagged"),
        ("keyed", {}, None),
        ("tag-1", REMOTE, None),
        ("tagged", {"X-Forwarded-For": "192.0.2.1"}, None),
        ("unknown", {}, None),
        ("", {}, None),
    ],
)
def test_a_key_names_its_customer_from_anywhere_and_a_tag_on_this_machine(server, name, headers, customer):
    for reply in in_each_protocol(server, name, headers):
        assert reply.status_code == (200 if customer else 403)
        assert [one for one in ("both", "keyed", "tagged") if one in reply.text] == [customer] * bool(
            customer
        )


def test_a_key_and_a_tag_must_agree(server):
    fields = CODES | {"input": "red house", "tokenCode": "key-2", "modelTag": "tag-1"}
    assert server.get("/MtRestService/Translate", params=fields).status_code == 403


def test_trados_is_offered_the_tags_on_this_machine_only(server):
    route = "/MtRestService/GetLanguagePairModelTags"
    assert server.get(route, params=CODES | {"tokenCode": "0"}).json() == ["tag-1", "tagged"]
    assert server.get(route, params=CODES, headers=REMOTE).status_code == 403


def test_nothing_of_one_customer_reaches_another(server):
    assert server.suggest("small dog", "Geheimhund", api_key="key-1").ok
    assert server.translate("small dog", api_key="key-1") == "Geheimhund"
    assert server.translate("small dog", api_key="key-2") != "Geheimhund"
    owner, other = server.deepl("key-1"), server.deepl("key-2")
    glossary = owner.create_glossary("Secret", "EN", "DE", {"tree": "Geheimbaum"})
    document = owner.translate_document_upload("small dog", target_lang="DE", filename="a.txt")
    assert other.list_glossaries() == []
    for attempt in (
        lambda: other.get_glossary_entries(glossary),
        lambda: other.delete_glossary(glossary),
        lambda: other.translate_text("tree", source_lang="EN", target_lang="DE", glossary=glossary),
        lambda: other.translate_document_download(document, io.BytesIO()),
    ):
        with pytest.raises(deepl.DeepLException, match=r"no such|Not found"):
            attempt()


def test_a_sole_customer_with_a_key_needs_it_on_this_machine_too(serve, shouting):
    server = serve(sole(pair(), api_key="secret"))
    assert server.libretranslate("secret").translate("a", "en", "de") == "A"
    assert len(server.libretranslate("secret").languages()) == 2
    assert {reply.status_code for reply in in_each_protocol(server, "default", {})} == {403}
    assert server.get("/MtRestService/ListSupportedLanguagePairs").status_code == 403
    with pytest.raises(deepl.AuthorizationException):
        server.deepl("wrong").get_usage()


def test_a_region_finds_its_own_pair_and_is_never_guessed(serve, shouting, tiny_model, tmp_path):
    stores = [new_store(tmp_path / code, tiny_model, tgt_lang=code) for code in ("de-DE", "de-AT")]
    server = serve(sole(*({"model": "model", "memory": store} for store in stores)))
    assert server.suggest("January", "Jänner", target="DE_at").ok
    assert [len(one.memory) for one in server.service.customers[0].pairs] == [0, 1]
    for code, cause in (("de", "could mean de-DE or de-AT"), ("de-CH", "no model")):
        assert cause in server.suggest("January", "Januar", target=code).json()["error"]


def test_customers_may_share_a_memory_only_if_neither_writes_to_it(serve, tiny_model, tmp_path):
    shared, first, second = (new_store(tmp_path / name, tiny_model) for name in "abc")

    def settings(*memories):
        return {
            "customers": {
                name: {"pairs": [pair(memory=own)]} for name, own in zip("xy", memories, strict=True)
            }
        }

    with pytest.raises(ValueError, match="corrections of x would reach y"):
        serve(settings([shared], [second, shared]))
    assert serve(settings([first, shared], [second, shared])).get("/health").ok
