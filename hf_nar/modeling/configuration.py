"""The configuration that all parallel models share."""

from typing import Any, ClassVar

from transformers import PreTrainedConfig

from ..generation.layouts import LAYOUTS, Layout


class ParallelConfig(PreTrainedConfig):
    """The configuration of a parallel model. The defaults are transformer-base.

    Args:
        max_position_embeddings: The most tokens in a source or a target, </s> included.
        max_length_offset: Length is predicted as an offset from the source's, of at most this.
        normalize_before: Pre-norm, which trains without a long warm-up. The papers use post-norm.
        scale_embedding: Multiply embeddings by the square root of `d_model`.
        label_smoothing: Set it here. The Trainer's own hides the labels from the model.
        mask_token_id: Any id that no target contains.
        src_lang, tgt_lang: For the model card, and to refuse text in another direction.
        count_from_end: Target positions are counted from both ends, so each knows how much is left.
        soft_copy: Each target position starts from the encoder's states at the same share of the source.

    These let a stock model's weights keep their meaning:
        prefix: Text that the pipeline puts before each source.
        shift_token_id: Position i reads token i - 1, and the first reads this one.
        relative_reach: Self-attention has a learned bias for each distance up to this (T5).
        rms_norm, gated_ffn, head_dim: As in T5. `head_dim` defaults to `d_model / attention_heads`.
        normalize_embedding: A norm follows the embeddings (BART).
        output_bias: The output layer has a bias (Marian).

    And these a published checkpoint's:
        layout: Whose conventions for length, framing and decoding it follows: "mask_predict", "disco" or
            "fairseq". docs/importing.md lists them.
        length_classes: Length is predicted outright, in this many classes, and not as an offset.
        source_vocab_size: The source has a vocabulary and embeddings of its own.
    """

    attribute_map: ClassVar[dict[str, str]] = {
        "hidden_size": "d_model",
        "num_attention_heads": "attention_heads",
        "num_hidden_layers": "encoder_layers",
    }
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["length_logits", "loss_mask"]
    layouts: ClassVar[tuple[str, ...]] = ("mask_predict", "fairseq")

    vocab_size: int = 32000
    d_model: int = 512
    ffn_dim: int = 2048
    attention_heads: int = 8
    encoder_layers: int = 6
    decoder_layers: int = 6
    max_position_embeddings: int = 512
    max_length_offset: int = 128
    activation_function: str = "gelu"
    normalize_before: bool = True
    layer_norm_eps: float = 1e-5
    scale_embedding: bool = True
    tie_word_embeddings: bool = True
    dropout: float = 0.1
    attention_dropout: float = 0.0
    init_std: float = 0.02
    label_smoothing: float = 0.1
    length_loss_weight: float = 0.1
    pad_token_id: int = 1
    eos_token_id: int = 2
    mask_token_id: int = 4
    src_lang: str | None = None
    tgt_lang: str | None = None
    count_from_end: bool = False
    soft_copy: bool = False
    prefix: str | None = None
    shift_token_id: int | None = None
    relative_reach: int = 0
    rms_norm: bool = False
    gated_ffn: bool = False
    head_dim: int | None = None
    normalize_embedding: bool = False
    output_bias: bool = False
    layout: str | None = None
    length_classes: int | None = None
    source_vocab_size: int | None = None
    is_encoder_decoder: bool = True

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.check()

    @property
    def head_width(self) -> int:
        return self.head_dim or self.d_model // self.attention_heads

    @property
    def conventions(self) -> Layout:
        return LAYOUTS[self.layout]

    def check(self) -> None:
        if self.layout not in (None, *self.layouts):
            raise ValueError(f"layout must be one of {(None, *self.layouts)}, not {self.layout!r}.")
        if self.head_dim is None and self.d_model % self.attention_heads:
            raise ValueError(
                f"d_model ({self.d_model}) must be a multiple of attention_heads ({self.attention_heads})."
            )
        ids = [self.pad_token_id, self.eos_token_id, self.mask_token_id]
        if len(set(ids)) < 3 or not all(
            isinstance(token, int) and 0 <= token < self.vocab_size for token in ids
        ):
            raise ValueError(
                "pad_token_id, eos_token_id and mask_token_id must be three different ids "
                f"below vocab_size, not {ids}."
            )

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Skip the registration that the base class would make.

        Loading with trust_remote_code calls this, after which saving would copy our source files.
        """
