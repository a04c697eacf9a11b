"""Everything that a running server holds."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations, permutations
from pathlib import Path

from ..text.languages import parse_code
from .customers import Customer
from .documents import Documents
from .pairs import LoadModel, Pair
from .refusals import Busy
from .scheduler import Scheduler
from .settings import Settings
from .uploads import Uploads

MAX_OPEN_REQUESTS = 256


class Service:
    """The customers with their models loaded, and the work that is done for them."""

    def __init__(self, settings: Settings, load_model: LoadModel) -> None:
        self.scheduler, self.documents = Scheduler(), Documents()
        self.open_requests, self.is_stopping = 0, False
        self.customers = [self._customer(name, settings, load_model) for name in settings.customers]
        _check_apart(self.customers)

    @contextmanager
    def accepting(self) -> Iterator[None]:
        """Count a request as accepted until it is answered, or refuse it if the queue is full."""
        if self.open_requests >= MAX_OPEN_REQUESTS:
            raise Busy(f"The queue is full, at {MAX_OPEN_REQUESTS} requests. Try again later.")
        self.open_requests += 1
        try:
            yield
        finally:
            self.open_requests -= 1

    @property
    def has_work(self) -> bool:
        return self.open_requests > 0 or self.documents.are_awaited

    def _customer(self, name: str, settings: Settings, load_model: LoadModel) -> Customer:
        own = settings.customers[name]
        pairs = [Pair(pair, load_model, self.scheduler) for pair in own.pairs]
        for first, second in combinations(pairs, 2):
            if _codes(first) == _codes(second):
                raise ValueError(
                    f"The customer {name} has two pairs for {first.src_lang} to {first.tgt_lang}."
                )
        uploads = Uploads(Path(settings.uploads, _folder_name(name)) if settings.uploads else None)
        return Customer(name, own.api_key, settings.tag_of(name), pairs, uploads)


def _codes(pair: Pair) -> list[object]:
    return [parse_code(language) or language for language in pair.languages]


def _folder_name(customer: str) -> str:
    """A name that is safe and distinct, also where a file system ignores letter case."""
    return re.sub(r"\W", "_", customer)[:40] + "-" + hashlib.sha256(customer.encode()).hexdigest()[:8]


def _check_apart(customers: list[Customer]) -> None:
    for writer, reader in permutations(customers, 2):
        read = {folder.resolve() for pair in reader.pairs for folder in pair.store_folders}
        for pair in writer.pairs:
            if pair.memory.folder and pair.memory.folder.resolve() in read:
                raise ValueError(
                    f"The corrections of {writer.name} would reach {reader.name} in {pair.memory.folder}. "
                    "Give each customer a store of its own as its first memory."
                )
