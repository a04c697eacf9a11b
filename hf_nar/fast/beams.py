"""One sentence's beam search, over a tree of tokens that the model may have scored in advance.

The search reads only the model's scores, one step at a time. Drafts decide which nodes get scored in
which pass, and so cannot change its result.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from .drafts import Guesser

# A beam that trails a finished one lives on if growing by this factor, for free, would let it win.
_FREE_GROWTH = 1.5
# A pass is saved only if the next tokens of every beam were scored in advance. This is the chance of each.
_FORESEEN = 0.6


class Search(NamedTuple):
    """The settings of a beam search, which is that of `generate()` if the margin is infinite."""

    beams: int
    max_tokens: int
    end_id: int
    length_penalty: float
    early_stopping: bool | str
    margin: float  # a beam is dropped when it trails the best by this many nats


@dataclass(slots=True, eq=False)
class Node:
    """A prefix of a translation, in the tree of beams and drafts."""

    tokens: list[int]  # from the start token on
    path: list[int]  # its ancestors' slots in the cache and, once it has one, its own
    state: Any  # the guesser's
    continuations: list[tuple[int, float]] | None = None  # the likeliest tokens, with log-probabilities
    children: dict[int, "Node"] = field(default_factory=dict)


class _Finished(NamedTuple):
    """A hypothesis that has ended."""

    score: float
    total: float
    tokens: list[int]


class Beams:
    """The beam search of one sentence, which scores drafted tokens ahead of its beams."""

    def __init__(self, search: Search, start_id: int, drafter: Guesser) -> None:
        self._search, self._drafter = search, drafter
        self._live = [(0.0, Node([start_id], [], drafter.start(start_id)))]
        self._finished: list[_Finished] = []

    @property
    def is_done(self) -> bool:
        return not self._live

    @property
    def hypotheses(self) -> list[list[int]]:
        """The finished hypotheses, best first, without the start token."""
        return [one.tokens[1:] for one in self._finished]

    def nodes_to_score(self, min_chance: float, max_drafted: int) -> list[Node]:
        """The beams that wait, and the descendants that are likeliest to be needed. Each gets a slot."""
        taken = {slot for _, beam in self._live for node in _subtree(beam) for slot in node.path}
        free = (slot for slot in count() if slot not in taken)
        chosen: list[Node] = []
        queue: list[tuple[float, int, Node, int]] = []
        order = count()

        def visit(node: Node, chance: float) -> None:
            if node.continuations is None:
                node.path = [*node.path, next(free)]
                chosen.append(node)
            if max_drafted and len(node.tokens) < self._search.max_tokens:
                for token, share in self._guess(node):
                    if chance * share >= min_chance and token != self._search.end_id:
                        heapq.heappush(queue, (-chance * share, next(order), node, token))

        chances = [self._chance(self._live[0][0] - total) for total, _ in self._live]
        for chance, (_, beam) in zip(chances, self._live, strict=True):
            visit(beam, chance * _FORESEEN ** (len(chances) - 1))
        max_chosen = len(chosen) + max_drafted
        while queue and len(chosen) < max_chosen:
            chance, _, parent, token = heapq.heappop(queue)
            visit(self._child(parent, token), -chance)
        return chosen

    def advance(self) -> None:
        """Take as many steps of the search as the scored nodes allow."""
        while self._live and all(node.continuations is not None for _, node in self._live):
            self._step()

    def _guess(self, node: Node) -> list[tuple[int, float]]:
        if node.continuations is None:
            return self._drafter.guess(node.state)
        best = node.continuations[: self._search.beams]
        return [(token, self._chance(best[0][1] - log_prob)) for token, log_prob in best]

    def _chance(self, lag: float) -> float:
        """The rough chance that a beam this far behind the best lasts."""
        return max(0.0, 1 - 0.7 * lag / self._search.margin) if lag <= self._search.margin else 0.0

    def _child(self, parent: Node, token: int) -> Node:
        if token not in parent.children:
            state = self._drafter.extend(parent.state, token)
            parent.children[token] = Node([*parent.tokens, token], parent.path, state)
        return parent.children[token]

    def _step(self) -> None:
        search, length = self._search, len(self._live[0][1].tokens)
        candidates = [
            (total + log_prob, node, token)
            for total, node in self._live
            for token, log_prob in node.continuations or ()
        ]
        candidates.sort(key=lambda candidate: -candidate[0])
        self._live = []
        for rank, (total, node, token) in enumerate(candidates[: 2 * search.beams]):
            if total < candidates[0][0] - search.margin or (rank and total == -math.inf):
                break
            if token == search.end_id or length == search.max_tokens:
                if rank < search.beams:
                    score = total / length**search.length_penalty
                    self._finished.append(_Finished(score, total, [*node.tokens, token]))
            elif len(self._live) < search.beams:
                self._live.append((total, self._child(node, token)))
        self._finished = sorted(self._finished, key=lambda one: -one.score)[: search.beams]
        self._live = [(total, node) for total, node in self._live if not self._is_hopeless(total, length)]
        if self._live and len(self._finished) == search.beams and not self._may_improve(length):
            self._live = []

    def _is_hopeless(self, total: float, length: int) -> bool:
        if not self._finished:
            return False
        best, search = self._finished[0], self._search
        return (
            total < best.total - search.margin
            and total / (length * _FREE_GROWTH) ** search.length_penalty < best.score
        )

    def _may_improve(self, length: int) -> bool:
        search = self._search
        if search.early_stopping is True or search.beams == 1:
            return False
        if search.early_stopping == "never" and search.length_penalty > 0:
            length = search.max_tokens
        return self._live[0][0] / length**search.length_penalty > self._finished[-1].score


def _subtree(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield waiting[-1]
        waiting += waiting.pop().children.values()
