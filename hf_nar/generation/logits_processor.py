"""n-gram kNN-MT for stock autoregressive models, under the stock `generate()`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle
from transformers import LogitsProcessor, PreTrainedModel

from ..families.codec import Codec, PromptCodec
from ..families.registry import family_of, output_layer
from ..retrieval.config import KNNConfig
from ..retrieval.datastore import Datastore, inner_store
from ..retrieval.retriever import Retrieval
from ..retrieval.store import Store
from ..retrieval.votes import Neighbours, Voters, Votes
from .contrast import RivalDecoder, contrasted, parent_beams
from .interpolation import banned_as_neginf, interpolate, log_totals
from .reading import PromptReader
from .renormalizing import outlast_normalization

# Under weight 1, a re-scored token would otherwise reach probability 0 and take its beam with it.
_MIN_PROBABILITY_RATIO = 1e-10


@dataclass
class _Step:
    """What one step leaves for the next. Each tensor is [sentences, beams, ...]."""

    input_ids: torch.Tensor
    states: torch.Tensor  # the last n, oldest first
    token_log_probs: torch.Tensor  # of the tokens that can still be re-scored, newest first
    log_probs: torch.Tensor | None  # over the vocabulary, for the token about to be chosen


class KNNLogitsProcessor(LogitsProcessor):
    """Steers `model.generate()` towards the translations in a datastore.

    It reads the model's states through hooks, which last as long as the `with` block:

        with KNNLogitsProcessor(model, store, num_beams=4) as knn:
            model.generate(**inputs, num_beams=4, logits_processor=[knn])

    Args:
        num_beams: That of `generate()`. Left out, it is taken from the number of rows for each input.
        knn_config: Overrides the settings saved with the store.
        output_memory: Keep in `neighbours`, for each step of the last `generate()`, the `entries`,
            `positions`, `distances` and `weights` of each row's neighbours.
    """

    _retrieval: Retrieval | None
    _states: torch.Tensor | None
    _step: _Step | None
    _update: torch.Tensor  # of each beam's score, at this step
    _prompts: torch.Tensor | None  # of a decoder-only model, one for each row
    _length = 0  # of its rows at the last call

    def __init__(
        self,
        model: PreTrainedModel,
        datastore: Datastore | Store,
        num_beams: int | None = None,
        knn_config: KNNConfig | None = None,
        *,
        output_memory: bool = False,
    ) -> None:
        if family_of(model).is_parallel:
            raise TypeError(
                "A parallel model takes its memory directly: model.generate(..., datastore=store)."
            )
        store = inner_store(datastore)
        if num_beams is not None and num_beams < 1:
            raise ValueError(f"num_beams must be at least 1, not {num_beams}.")
        store.check_model(model)
        self._model, self._store, self._num_beams = model, store, num_beams
        self._settings = store.settings(knn_config)
        self._is_prompted = family_of(model).is_decoder_only
        self._hooks: list[RemovableHandle] = []
        self._keeps_neighbours = output_memory
        self.neighbours: list[Voters] = []
        self._reset(None)

    def __enter__(self) -> Self:
        if self._hooks:
            raise RuntimeError("This KNNLogitsProcessor is already in a `with` block.")
        self._attach()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._detach()
        self._reset(None)

    def __call__(self, input_ids: torch.Tensor, scores: torch.FloatTensor) -> torch.Tensor:
        states = self._take_states()
        if self._is_prompted:
            input_ids, states = self._after_prompts(input_ids), states[:, -1:]
        if not self._started:
            self._start(scores.device)
        if self._retrieval is None:
            return scores

        assert self._source_ids is not None
        sentences = len(self._source_ids)
        if len(input_ids) % (sentences * (self._num_beams or 1)):
            raise ValueError(
                f"KNNLogitsProcessor has num_beams={self._num_beams}, but generate() runs "
                f"{len(input_ids)} rows for {sentences} inputs. Give both the same num_beams."
            )
        by_sentence = (sentences, -1)
        step = self._advance(input_ids.unflatten(0, by_sentence), states.to(scores).unflatten(0, by_sentence))
        return self._rescore(self._retrieval, step, scores.unflatten(0, by_sentence)).flatten(0, 1)

    def _after_prompts(self, input_ids: torch.Tensor) -> torch.Tensor:
        """A decoder-only model's tokens from its prompts' last on, which stands for a start token.

        Rows that do not continue those of the last call are the prompts of a new `generate()`.
        """
        prompts, (rows, length) = self._prompts, input_ids.shape
        if (
            prompts is None
            or length != self._length + 1
            or not input_ids[:, : prompts.shape[1]].equal(prompts)
        ):
            runs = input_ids.unique_consecutive(dim=0, return_counts=True)[1].tolist()
            if self._num_beams and math.gcd(*runs) % self._num_beams:
                raise ValueError(
                    f"KNNLogitsProcessor has num_beams={self._num_beams}, but generate() runs {rows} rows "
                    f"for {len(runs)} inputs. Give both the same num_beams."
                )
            self._reset(input_ids[:: self._num_beams or math.gcd(*runs)])
            self._prompts = prompts = input_ids.clone()
        self._length = length
        return input_ids[:, prompts.shape[1] - 1 :]

    def _rescore(self, retrieval: Retrieval, step: _Step, scores: torch.Tensor) -> torch.Tensor:
        neighbours = retrieval.search(step.states.mean(dim=2))
        tokens = neighbours.tokens[..., 0]
        # Scores are logits under greedy search and log-probabilities under beam search.
        log_total = log_totals(scores)
        log_probs = banned_as_neginf(scores.gather(-1, tokens)) - log_total
        votes = retrieval.votes(neighbours, log_probs, step.input_ids)
        if self._keeps_neighbours:
            self.neighbours.append(Voters(*(one.flatten(0, 1) for one in Voters.of(neighbours, votes))))
        mixed = interpolate(scores, log_total, tokens, votes)
        if not self._settings.beam_update or (self._num_beams or scores.shape[1]) == 1:
            return mixed
        is_first_step, step.log_probs = not step.token_log_probs.shape[-1], mixed - log_total
        strength = retrieval.calibration.update if self._settings.gate else 1.0
        self._update = strength * _update_earlier_tokens(step, neighbours, votes)
        if is_first_step:
            outlast_normalization(lambda: self._update.flatten(0, 1))
        return mixed + self._update

    def _advance(self, input_ids: torch.Tensor, states: torch.Tensor) -> _Step:
        """Carry each beam's history over from the beam that it continues."""
        last, ngram = self._step, self._store.ngram
        token_log_probs = states.new_zeros(*input_ids.shape[:2], 0)
        if self._settings.span > 1 and last is not None and last.input_ids.shape == input_ids[..., 1:].shape:
            # Sentences share prefixes, so a parent is sought among its own sentence's beams only.
            sentences = torch.arange(len(input_ids), device=input_ids.device)
            parents = sentences[:, None], parent_beams(input_ids, last.input_ids)
            states = torch.cat([last.states[parents], states[:, :, -1:]], dim=2)
            if last.log_probs is not None:
                chosen = last.log_probs[(*parents, input_ids[..., -1])]
                token_log_probs = torch.cat([chosen[..., None], last.token_log_probs[parents]], dim=-1)
        token_log_probs = token_log_probs[..., : self._settings.span - 1]
        self._step = _Step(input_ids.clone(), states[:, :, -ngram:], token_log_probs, None)
        return self._step

    def _start(self, device: torch.device) -> None:
        if self._source_ids is None:
            raise RuntimeError(
                "KNNLogitsProcessor did not see the source. Pass input_ids to generate(), "
                "or run the encoder on them inside the `with` block."
            )
        retriever = self._store.retriever_for(self._model)
        texts = self._lookup_texts(retriever.codec, self._source_ids)
        with self._detached():  # computing keys runs the model too
            self._retrieval = retriever.start(texts, self._settings, device)
        self._started, self.neighbours = True, []

    def _lookup_texts(self, codec: Codec, source_ids: torch.Tensor) -> Sequence[str]:
        if not isinstance(codec, PromptCodec):
            return [codec.decode_source(ids) for ids in source_ids.tolist()]
        texts = [text for ids in source_ids.tolist() if (text := codec.prompt.text_in(ids)) is not None]
        if len(texts) < len(source_ids):
            raise ValueError(
                f"The datastore's keys fit only the prompt {codec.prefix!r}. Use that one, padded on the "
                "left and with a text of one line, or build the store with yours as its prompt."
            )
        return texts

    def _take_states(self) -> torch.Tensor:
        states, self._states = self._states, None
        if not self._hooks:
            raise RuntimeError("Use KNNLogitsProcessor in a `with` block, which attaches it to the model.")
        if states is None:
            raise RuntimeError(
                "KNNLogitsProcessor needs one forward pass of its own model for each token. "
                "It does not work with assisted decoding, or under another model's generate()."
            )
        return states

    def _reset(self, source_ids: torch.Tensor | None) -> None:
        self._source_ids = source_ids
        self._started = False
        self._retrieval = self._states = self._step = self._prompts = None

    def _attach(self) -> None:
        def on_encoder(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            self._reset(args[0] if args else kwargs.get("input_ids"))

        def on_output_layer(_: nn.Module, args: tuple[torch.Tensor, ...]) -> None:
            self._states = args[0]

        self._hooks = [output_layer(self._model).register_forward_pre_hook(on_output_layer)]
        if not self._is_prompted:
            self._hooks += [self._model.get_encoder().register_forward_pre_hook(on_encoder, with_kwargs=True)]

    @contextmanager
    def _detached(self) -> Iterator[None]:
        self._detach()
        try:
            yield
        finally:
            self._attach()

    def _detach(self) -> None:
        while self._hooks:
            self._hooks.pop().remove()


class KNNProcessorForTexts(KNNLogitsProcessor):
    """The pipeline's processor, which is told more about each batch."""

    texts: Sequence[str] | None = None  # to look entries up by, in place of what survives in `input_ids`
    rivals: RivalDecoder | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.FloatTensor) -> torch.Tensor:
        mixed = super().__call__(input_ids, scores)
        if self.rivals is None:
            return mixed
        with self._detached():
            rival = self.rivals.log_probs(input_ids).to(scores)
        return contrasted(mixed, banned_as_neginf(scores) - log_totals(scores), rival)

    def _lookup_texts(self, codec: Codec, source_ids: torch.Tensor) -> Sequence[str]:
        return self.texts or super()._lookup_texts(codec, source_ids)


class KNNProcessorForPrompts(KNNLogitsProcessor):
    """The pipeline's processor for a decoder-only model, whose prompts may hold examples and terms.

    Keys were made without those, so the queries come from a second reading, under the plain prompts.
    """

    texts: Sequence[str]  # to look entries up by
    start: int  # the place of an answer's first token
    plain: PromptReader | None = None  # needless if generate() has the plain prompts and there are no rivals
    rivals: PromptReader | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.FloatTensor) -> torch.Tensor:
        if self.plain is None:
            return super().__call__(input_ids, scores)
        written = input_ids[:, self.start :]
        with self._detached():
            self._states, own = self.plain.read(written)
            rival = None if self.rivals is None else self.rivals.read(written)[1]
        mixed = super().__call__(input_ids, scores)
        return mixed if rival is None else contrasted(mixed, own.to(scores), rival.to(scores))

    def _lookup_texts(self, codec: Codec, source_ids: torch.Tensor) -> Sequence[str]:
        return self.texts


def _update_earlier_tokens(step: _Step, neighbours: Neighbours, votes: Votes) -> torch.Tensor:
    """Mix each recent token's probability with the neighbours' vote on it; return the beam score's change."""
    old = step.token_log_probs
    count = old.shape[-1]
    chosen = step.input_ids.flip(-1)[..., :count]
    agrees = neighbours.tokens[..., 1 : count + 1] == chosen[:, :, None]  # [sentences, beams, k, offsets]
    support = (votes.shares[..., None] * agrees).sum(dim=2)
    kept = (1 - votes.weight).clamp(min=_MIN_PROBABILITY_RATIO)
    step.token_log_probs = (kept.log() + old).logaddexp((votes.weight * support).log())
    # A beam that began with a banned token is dead already.
    return (step.token_log_probs - old).nan_to_num(0.0, posinf=0.0).sum(dim=-1, keepdim=True)
