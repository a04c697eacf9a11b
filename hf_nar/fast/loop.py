"""Translating a batch of sentences with the lean loop."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import GenerationConfig, PreTrainedModel

from ..families.codec import Codec
from ..generation.contrast import contrasted
from ..generation.interpolation import interpolate
from ..generation.term_bias import TermBias
from ..retrieval.config import KNNConfig
from ..retrieval.memory import Match
from ..retrieval.retriever import Retrieval
from ..retrieval.store import Store
from ..retrieval.votes import Votes
from .beams import Beams, Node, Search
from .cpu.stock import CpuEngine
from .cpu.threads import torch_on_one_thread
from .drafts import Drafter, Guesser, Propose, Together
from .engines import engine_of, is_supported
from .keys import key_maker_for
from .shortlist import MIN_SIMILARITY, Columns, shortlist_for
from .top import highest
from .tree import NgramQueries, Rows, Tree, TreeDecoder

# In nats. A memory makes the scores sharp, so fewer beams are worth keeping.
_MARGIN = 1.0
# It widens as the best match gets loose, where the model has the say and needs its beams.
_CLOSE_SIMILARITY = 0.3
_MARGIN_PER_SIMILARITY = 20.0
# As a share of a reward, for the beams that have yet to earn it.
_REWARD_MARGIN = 0.6
# A drafted token is worth its row if its chance is above the cost of a row, in passes.
_MIN_CHANCE = {"cpu": 0.15, "accelerator": 0.03}
_MAX_DRAFTED = 32
_MAX_DRAFTED_IN_BATCH = 256  # each has a row of logits
# Names and identifiers are copied from the source, which thus drafts too, as an entry this similar would.
_SOURCE_SIMILARITY = 0.3
_DRAFT_SIMILARITY = 0.7  # of an earlier translation of the same sentence

_SERVED_OPTIONS = {
    "num_beams", "num_return_sequences", "length_penalty", "early_stopping", "max_length", "min_length",
    "min_new_tokens", "forced_bos_token_id", "forced_eos_token_id", "bad_words_ids", "suppress_tokens",
    "renormalize_logits", "bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id",
    "use_cache", "transformers_version", "_from_model_config",
}  # fmt: skip


def obstacle(model: PreTrainedModel, codec: Codec, options: Mapping[str, Any]) -> str | None:
    """What the lean loop cannot serve, if anything. `options` include the model's generation config."""
    if not is_supported(model):
        return f"this {type(model).__name__}"
    beams = options.get("num_beams") or 1
    known = range(model.get_output_embeddings().weight.shape[0])
    unusual = {
        "num_beams": beams < 1,
        "bad_words_ids": any(
            len(one) != 1 or one[0] not in known for one in options.get("bad_words_ids") or ()
        ),
        "suppress_tokens": any(token not in known for token in options.get("suppress_tokens") or ()),
        **{
            name: (options.get(name) or 0) not in known
            for name in ("forced_bos_token_id", "forced_eos_token_id")
        },
        "eos_token_id": options.get("eos_token_id") not in (codec.end_id, [codec.end_id]),
        "decoder_start_token_id": options.get("decoder_start_token_id") not in (None, codec.start_id),
        "num_return_sequences": not 1 <= (options.get("num_return_sequences") or 1) <= beams,
        "max_length": not 1 < options["max_length"] <= codec.max_tokens,
    }
    defaults = GenerationConfig._get_default_generation_params()  # noqa: SLF001
    for name, value in options.items():
        is_set = value is not None and value != defaults.get(name, False)
        if unusual.get(name) or (is_set and name not in _SERVED_OPTIONS):
            return name
    return None


class _Sentence(NamedTuple):
    """One sentence of a batch, with its search."""

    text: str
    beams: Beams
    extras: list[int] | None  # the tokens that it needs besides the shortlist, if that suits it
    bias: TermBias | None


class LeanLoop:
    """Greedy and beam search with drafts.

    Set `exact` for the model's own precision and all of its beams, as `generate()` has them. Without
    `rounds` it has only the precision. `propose` gives each source a further guesser of its translation.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        codec: Codec,
        store: Store | None,
        knn_config: KNNConfig | None,
        options: Mapping[str, Any],
        *,
        exact: bool = False,
        rounds: bool = True,
        drafts: bool = True,
        propose: Propose | None = None,
    ) -> None:
        if store is not None:
            store.check_model(model)
        self._device, self._codec = model.device, codec
        self._memory = None if store is None else (store.retriever_for(model), store.settings(knn_config))
        with torch.inference_mode():
            self._engine = engine_of(model, own_precision=exact or not rounds)
            int8 = isinstance(self._engine, CpuEngine)
            self._shortlist = shortlist_for(self._memory[0], self._engine) if self._memory and int8 else None
        self._threads = torch_on_one_thread if int8 else nullcontext
        self._ngram = 1 if store is None else store.ngram
        self.key_maker = None
        if self._memory and int8:
            self.key_maker = key_maker_for(self._memory[0], self._ngram, self._engine)
        self._drafts, self._propose = drafts, propose
        self._wanted = options.get("num_return_sequences") or 1
        self._prunes = not exact and self._wanted == 1
        self._search = Search(
            beams=options.get("num_beams") or 1,
            max_tokens=options["max_length"] - 1,
            end_id=codec.end_id,
            length_penalty=1.0 if options.get("length_penalty") is None else options["length_penalty"],
            early_stopping=options.get("early_stopping") or False,
            margin=math.inf,
        )
        words = options.get("bad_words_ids") or ()
        self._banned = [word[0] for word in words if word[0] != codec.end_id]
        self._banned += options.get("suppress_tokens") or ()
        self._min_tokens = options.get("min_new_tokens") or (options.get("min_length") or 1) - 1
        # By the number of tokens before, counting the start token.
        forced = {
            1: options.get("forced_bos_token_id"),
            self._search.max_tokens: options.get("forced_eos_token_id"),
        }
        self._forced = {length: token for length, token in forced.items() if token is not None}
        self.passes = 0

    @torch.inference_mode()
    def __call__(
        self,
        sources: Sequence[list[int]],
        texts: Sequence[str],
        rivals: Sequence[list[int]] | None = None,
        biases: Sequence[TermBias] | None = None,
        drafts: Sequence[list[int]] | None = None,
    ) -> list[list[list[int]]]:
        """Each sentence's hypotheses, best first. The memory is searched with `texts`."""
        retrieval = self._retrieval(texts)
        gates = retrieval.gate.tolist() if retrieval else [0.0] * len(texts)
        matches = [
            retrieval.matches[number] if retrieval and gate else [] for number, gate in enumerate(gates)
        ]
        proposals = self._propose(sources) if self._propose else repeat(None)
        sentences = list(
            map(
                self._sentence,
                sources,
                texts,
                matches,
                biases or repeat(None),
                drafts or repeat([]),
                proposals,
            )
        )
        with self._threads():
            decoders = [
                self._engine.start(some, self._search.max_tokens) for some in (sources, rivals) if some
            ]
            self._search_all(sentences, decoders, retrieval)
        found = [one.beams.hypotheses for one in sentences]
        # Forced tokens can leave fewer translations than were asked for.
        return [some + some[-1:] * (self._wanted - len(some)) for some in found]

    def _search_all(
        self, batch: list[_Sentence], decoders: list[TreeDecoder], retrieval: Retrieval | None
    ) -> None:
        queries, columns = NgramQueries(self._ngram), self._columns(batch, decoders)
        while unfinished := [number for number, one in enumerate(batch) if not one.beams.is_done]:
            if 2 * len(unfinished) <= len(batch):
                batch = [batch[number] for number in unfinished]
                queries.keep(unfinished)
                for decoder in decoders:
                    decoder.keep(unfinished)
                retrieval = self._retrieval([one.text for one in batch])
                columns = self._columns(batch, decoders)
            chance = self._min_chance(len(unfinished))
            max_drafted = min(_MAX_DRAFTED, _MAX_DRAFTED_IN_BATCH // len(unfinished)) if self._drafts else 0
            nodes = [one.beams.nodes_to_score(chance, max_drafted) for one in batch]
            self._score(decoders, retrieval, queries, columns, batch, nodes)
            for one in batch:
                one.beams.advance()

    def _columns(self, batch: list[_Sentence], decoders: list[TreeDecoder]) -> Columns:
        # With a rival, a word that the memory lacks may be just what differs.
        if self._shortlist and len(decoders) == 1:
            return self._shortlist.columns([one.extras for one in batch])
        return Columns(self._engine)

    def _min_chance(self, sentences: int) -> float:
        """The chance that a drafted token needs in order to be scored.

        The more sentences share a pass, the less one of them gains by saving it.
        """
        alone = _MIN_CHANCE["cpu" if self._device.type == "cpu" else "accelerator"]
        return sentences * alone / (sentences * alone + 1 - alone)

    def _retrieval(self, texts: Sequence[str]) -> Retrieval | None:
        if self._memory is None:
            return None
        retriever, settings = self._memory
        with nullcontext() if settings.scope == "all" else self._threads():  # it may compute every key
            return retriever.start(texts, settings, self._device, self.key_maker)

    def _sentence(
        self,
        source: list[int],
        text: str,
        matches: Sequence[Match],
        bias: TermBias | None,
        draft: list[int],
        proposal: Guesser | None,
    ) -> _Sentence:
        codec = self._codec
        (copied,) = codec.encode_targets([codec.decode_source(source)])  # the vocabularies may differ
        targets = self._memory[0].targets([match.entry for match in matches]) if self._memory else []
        examples = [
            ([codec.start_id, *one], match.similarity) for one, match in zip(targets, matches, strict=True)
        ]
        drafter: Guesser = Drafter(
            [(copied, _SOURCE_SIMILARITY), ([codec.start_id, *draft], _DRAFT_SIMILARITY), *examples]
        )
        if proposal:
            drafter = Together(drafter, proposal)
        margin = math.inf
        if matches and self._prunes:
            margin = _MARGIN + _MARGIN_PER_SIMILARITY * max(0.0, _CLOSE_SIMILARITY - matches[0].similarity)
        if bias and self._prunes:
            margin = max(_MARGIN, _REWARD_MARGIN * bias.largest_reward)
        extras = None
        if self._shortlist and matches and matches[0].similarity >= MIN_SIMILARITY and not bias:
            extras = self._shortlist.unlisted([copied, *targets, self._forced.values()])
        return _Sentence(
            text, Beams(self._search._replace(margin=margin), codec.start_id, drafter), extras, bias
        )

    def _score(
        self,
        decoders: list[TreeDecoder],
        retrieval: Retrieval | None,
        queries: NgramQueries,
        columns: Columns,
        batch: list[_Sentence],
        by_sentence: list[list[Node]],
    ) -> None:
        """Give each node its likeliest continuations.

        `decoders` are that of the sources and, for contrastive decoding, that of their rivals.
        """
        nodes, counts = [node for chosen in by_sentence for node in chosen], list(map(len, by_sentence))
        rows = Rows(counts, self._device)
        tree = Tree(rows, [node.tokens[-1] for node in nodes], [node.path for node in nodes])

        is_greedy = self._search.beams == 1
        # A greedy search needs probabilities only to mix them with others.
        needs_only_order = is_greedy and retrieval is None and len(decoders) == 1

        def run(decoder: TreeDecoder) -> tuple[torch.Tensor, torch.Tensor]:
            states = decoder.run(tree)
            logits = self._constrain(columns.logits(states, counts), columns, nodes)
            return logits if needs_only_order else logits.log_softmax(dim=-1), states

        (own, states), *rivals = map(run, decoders)
        scores = _mix(own, columns, retrieval, queries(tree, states), nodes, rows) if retrieval else own
        for rival, _ in rivals:
            scores = contrasted(scores, own, rival)
        for row, bias in enumerate(
            one.bias for one, count in zip(batch, counts, strict=True) for _ in range(count)
        ):
            if bias:
                bias.add_to(scores[row], nodes[row].tokens[1:])
        log_probs, best = highest(scores, 1 if is_greedy else 2 * self._search.beams)
        tokens = columns.tokens(best).tolist()
        for node, own_tokens, own_log_probs in zip(nodes, tokens, log_probs.tolist(), strict=True):
            node.continuations = list(zip(own_tokens, own_log_probs, strict=True))
        self.passes += 1

    def _constrain(self, logits: torch.Tensor, columns: Columns, nodes: Sequence[Node]) -> torch.Tensor:
        if self._banned:
            logits[:, columns.of(torch.tensor(self._banned))] = -torch.inf
        for row, node in enumerate(nodes):
            if len(node.tokens) in self._forced:
                logits[row] = -torch.inf
                logits[row, columns.of(torch.tensor(self._forced[len(node.tokens)]))] = 0
            elif len(node.tokens) <= self._min_tokens:
                logits[row, columns.of(torch.tensor(self._search.end_id))] = -torch.inf
        return logits


def _mix(
    log_probs: torch.Tensor,
    columns: Columns,
    retrieval: Retrieval,
    queries: torch.Tensor,
    nodes: Sequence[Node],
    rows: Rows,
) -> torch.Tensor:
    neighbours = retrieval.search(queries)
    voted = columns.of(rows.packed(neighbours.tokens[..., 0]))
    written = np.full((len(nodes), max(len(node.tokens) for node in nodes)), -1)
    for row, node in zip(written, nodes, strict=True):
        row[-len(node.tokens) :] = node.tokens
    votes = retrieval.votes(
        neighbours,
        rows.padded(log_probs.gather(-1, voted)),
        rows.padded(torch.from_numpy(written).to(voted)),
    )
    return interpolate(log_probs, log_probs.new_zeros(()), voted, Votes(*map(rows.packed, votes)))
