"""Gathering the texts of concurrent requests into batches, for the one thread that runs the models."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, islice

from ..pipeline.journal import Source
from ..pipeline.translation import Translation

# A batch is the longest that a large request holds up a small one.
MAX_BATCH_TEXTS = 16
MAX_BATCH_CHARACTERS = 2_000
_MAX_GATHERING_SECONDS = 0.02
_MAX_IDLE_SECONDS = 1  # on Windows, Ctrl+C does not end a wait

Translate = Callable[[list[Source]], list[Translation]]


@dataclass(eq=False)
class _Order:
    """Texts to translate, and the translations so far."""

    translate: Translate
    texts: Sequence[Source]
    translations: list[Translation] = field(default_factory=list)
    future: Future[list[Translation]] = field(default_factory=Future)

    def next_batch(self) -> list[Source]:
        start = len(self.translations)
        left = self.texts[start : start + MAX_BATCH_TEXTS]
        return list(left[: max(1, _count_fitting(left))])


class Scheduler:
    """Works in rounds: all the waiting requests that fit in a batch, then one batch of a larger order."""

    def __init__(self) -> None:
        self._small: list[_Order] = []
        self._large: deque[_Order] = deque()
        self._changed = threading.Condition()
        self._is_closed = False

    @property
    def waiting(self) -> int:
        with self._changed:
            return sum(not order.future.done() for order in (*self._small, *self._large))

    def submit(
        self, translate: Translate, texts: Sequence[Source], is_urgent: bool = True
    ) -> Future[list[Translation]]:
        """Order translations, which cancelling the future takes back.

        Texts share a batch only if their `translate` is the same. What is not urgent counts as large.
        """
        order = _Order(translate, texts)
        is_small = is_urgent and _count_fitting(texts) == len(texts)
        with self._changed:
            (self._small if is_small else self._large).append(order)
            self._changed.notify()
        return order.future

    def close(self) -> None:
        """Stop after the present round."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()

    def work(self) -> None:
        """Translate what is ordered, until the scheduler is closed."""
        clients = 0
        while not self._is_closed:
            small = self._take_small(clients)
            for orders in _shared_batches(small):
                _run(orders)
            with self._changed:
                clients = len(small) + len(self._small)
                large = self._large[0] if self._large else None
            if large:
                _run([large])
                with self._changed:
                    self._large.popleft()
                    if not large.future.done():
                        self._large.append(large)

    def _take_small(self, clients: int) -> list[_Order]:
        with self._changed:
            self._changed.wait_for(lambda: self._small or self._large or self._is_closed, _MAX_IDLE_SECONDS)
            # Those who were just answered are about to ask again, and would miss the batch by a moment.
            self._changed.wait_for(lambda: len(self._small) >= clients, _MAX_GATHERING_SECONDS)
            small, self._small = self._small, []
        return small


def _count_fitting(texts: Sequence[Source]) -> int:
    sizes = accumulate(len(source.text) for source in islice(texts, MAX_BATCH_TEXTS))
    return sum(size <= MAX_BATCH_CHARACTERS for size in sizes)


def _shared_batches(orders: list[_Order]) -> Iterator[list[_Order]]:
    while orders:
        batch: list[_Order] = []
        texts: list[Source] = []
        for order in orders:
            together = [*texts, *order.texts]
            if order.translate == orders[0].translate and _count_fitting(together) == len(together):
                batch, texts = [*batch, order], together
        orders = [order for order in orders if order not in batch]
        yield batch


def _run(orders: list[_Order]) -> None:
    """Translate the next batch of each order, all at once."""
    batches = {order: order.next_batch() for order in orders if not order.future.done()}
    if not batches:
        return
    try:
        translations = iter(orders[0].translate([text for batch in batches.values() for text in batch]))
    except Exception as error:
        for order in batches:
            if len(batches) > 1:
                _run([order])  # so that only the request that is to blame fails, and sees the message
            else:
                with suppress(InvalidStateError):  # it was cancelled meanwhile
                    order.future.set_exception(error)
        return
    for order, batch in batches.items():
        order.translations += islice(translations, len(batch))
        if len(order.translations) == len(order.texts):
            with suppress(InvalidStateError):
                order.future.set_result(order.translations)
