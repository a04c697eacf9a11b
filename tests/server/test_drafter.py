from hf_nar.pipeline.drafter import ParallelDrafter
from tests import tiny
from tests.server.serving import pair, sole


def test_a_pair_drafts_with_its_drafter(serve, tmp_path, monkeypatch):
    tiny.parallel_model("ctc").save_pretrained(tmp_path, tokenizer=tiny.word_tokenizer())
    client = serve(sole(pair(drafter=str(tmp_path))))
    calls, draft = [], ParallelDrafter.__call__
    monkeypatch.setattr(ParallelDrafter, "__call__", lambda *given: calls.append(given) or draft(*given))
    assert client.translate("old tree")
    assert calls
