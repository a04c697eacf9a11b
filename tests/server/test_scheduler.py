import threading

import pytest

from hf_nar.pipeline.journal import Source
from hf_nar.server.scheduler import MAX_BATCH_CHARACTERS, MAX_BATCH_TEXTS, Scheduler
from hf_nar.text.usage import PLAIN


def sources(*texts):
    return [Source(text, PLAIN) for text in texts]


class Model:
    """Notes its batches, and waits in each until the gate opens."""

    def __init__(self):
        self.batches, self.gate, self.entered = [], threading.Event(), threading.Event()

    def __call__(self, batch):
        texts = [source.text for source in batch]
        self.batches.append(texts)
        self.entered.set()
        assert self.gate.wait(30)
        if "bad" in texts:
            raise ValueError("bad")
        return [text.upper() for text in texts]


@pytest.fixture
def scheduler():
    scheduler = Scheduler()
    (thread := threading.Thread(target=scheduler.work)).start()
    yield scheduler
    scheduler.close()
    thread.join()


@pytest.fixture
def model(scheduler):
    """A model that is in the middle of the batch ["first"]."""
    model = Model()
    scheduler.submit(model, sources("first"))
    assert model.entered.wait(30)
    yield model
    model.gate.set()


def test_waiting_requests_share_a_batch_only_with_the_same_translator(scheduler, model):
    other = Model()
    orders = [(model, sources("a")), (other, sources("b")), (model, sources("c", "d"))]
    futures = [scheduler.submit(*order) for order in orders]
    other.gate.set()
    model.gate.set()
    assert [future.result(30) for future in futures] == [["A"], ["B"], ["C", "D"]]
    assert (model.batches, other.batches) == ([["first"], ["a", "c", "d"]], [["b"]])


@pytest.mark.parametrize("is_urgent", [True, False])
def test_a_large_order_holds_up_a_segment_for_one_batch(scheduler, is_urgent):
    model, texts = Model(), [f"line {number}" for number in range(5 * MAX_BATCH_TEXTS)]
    large = scheduler.submit(model, sources(*texts), is_urgent)
    assert model.entered.wait(30)
    scheduler.submit(model, sources("urgent"))
    model.gate.set()
    assert large.result(30) == [text.upper() for text in texts]
    assert model.batches[:2] == [texts[:MAX_BATCH_TEXTS], ["urgent"]]


def test_large_orders_take_turns_in_batches_of_limited_length(scheduler, model):
    half = MAX_BATCH_CHARACTERS // 2
    futures = [scheduler.submit(model, sources(letter * half) * 3) for letter in "ab"]
    futures.append(scheduler.submit(model, sources("c" * 3 * half)))
    model.gate.set()
    assert [len(future.result(30)) for future in futures] == [3, 3, 1]
    assert ["".join(text[0] for text in batch) for batch in model.batches[1:]] == ["aa", "bb", "c", "a", "b"]


def test_only_the_request_that_is_to_blame_fails(scheduler, model):
    good, bad = (scheduler.submit(model, sources(text)) for text in ("good", "bad"))
    model.gate.set()
    assert good.result(30) == ["GOOD"]
    assert str(bad.exception(30)) == "bad"


def test_an_order_that_is_taken_back_is_not_translated(scheduler, model):
    gone, kept = (scheduler.submit(model, sources(text)) for text in ("gone", "kept"))
    gone.cancel()
    model.gate.set()
    assert kept.result(30) == ["KEPT"]
    assert model.batches == [["first"], ["kept"]]


def test_many_requests_go_in_batches_of_limited_size(scheduler, model):
    futures = [scheduler.submit(model, sources(str(number))) for number in range(MAX_BATCH_TEXTS + 1)]
    model.gate.set()
    assert futures[-1].result(30) == [str(MAX_BATCH_TEXTS)]
    assert list(map(len, model.batches)) == [1, MAX_BATCH_TEXTS, 1]
