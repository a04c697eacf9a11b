"""What the pipeline needs of whatever decodes."""

from typing import Any, NamedTuple, Protocol

from transformers import PreTrainedModel

from ...families.codec import Codec
from ...generation.term_bias import Stem, TermBias, letters_of
from ...retrieval.config import KNNConfig
from ...retrieval.keys import KeyMaker
from ...retrieval.store import Store

# Checkpoints often carry no max_length, or a leftover 20.
_MIN_DEFAULT_LENGTH = 256
# A short source's translation may grow more than a long one's.
_SPARE_TOKENS = 16


def ample_length(source_tokens: int, codec: Codec) -> int:
    """A limit that only a runaway translation reaches."""
    return codec.max_growth * source_tokens + _SPARE_TOKENS


class Task(NamedTuple):
    """A model, and one call's worth of settings."""

    model: PreTrainedModel
    codec: Codec
    store: Store | None
    knn_config: KNNConfig | None
    options: dict[str, Any]  # of the model's generate(), and `fast` and `drafter`
    is_retry: bool = False  # of the few pieces that failed a check

    @property
    def min_length(self) -> int:
        """The least length that the call or the checkpoint asks for, or 0."""
        config = self.options.get("generation_config") or self.model.generation_config
        given = self.codec.generate_options | self.options
        asked = (given.get(name, getattr(config, name, None)) for name in ("min_new_tokens", "min_length"))
        return next(filter(None, asked), 0)

    @property
    def default_length(self) -> int:
        configured = self.codec.generate_options.get("max_length") or self.model.generation_config.max_length
        return min(max(configured or 0, _MIN_DEFAULT_LENGTH), self.codec.max_tokens)


class Row(NamedTuple):
    """The tokens of one hypothesis."""

    tokens: list[int]  # without a start token
    passes: int | None = None  # of a parallel model's decoder
    was_cut: bool = False  # by a limit of the backend's own


class Guide(NamedTuple):
    """What a glossary asks of one source's translation."""

    terms: tuple[tuple[str, str], ...]  # each source term with its target
    rewards: tuple[tuple[str, float], ...]  # in nats, for writing each stem
    draft: str = ""  # a translation that is right but for the terms

    def bias(self, codec: Codec) -> TermBias:
        rows = codec.encode_targets([stem for stem, _ in self.rewards]) if self.rewards else []
        special = set(codec.tokenizer.all_special_ids) | set(codec.encode_targets([""])[0])
        stems = [
            Stem(tuple(token for token in row if token not in special), reward)
            for row, (_, reward) in zip(rows, self.rewards, strict=True)
        ]
        return TermBias(letters_of(codec.tokenizer), stems)


class Backend(Protocol):
    """Decodes batches of sources with one kind of model."""

    wanted: int  # translations of each sentence
    samples: bool
    reads_terms: bool  # it tells its model the terms of a guide, so they need not be written into the source
    waits_for_longest: bool  # every row of a batch costs time until the last one ends
    max_tokens: int  # that a hypothesis can have before its </s>
    scorer: KeyMaker  # of given translations, by the model alone

    def decode(
        self,
        sources: list[list[int]],
        lookup_texts: list[str] | None,
        rivals: list[list[int]] | None = None,
        guides: list[Guide] | None = None,
    ) -> list[list[Row]]:
        """For each source at least `wanted` rows, best first.

        The memory is searched with `lookup_texts`. With a memory, `rivals` ask for contrastive decoding.
        A parallel model is given no `guides`.
        """
