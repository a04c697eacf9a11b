"""The tokenizer of imported checkpoints."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

from transformers import PreTrainedTokenizer

from ..text.subwords import Subwords

logger = logging.getLogger(__name__)

_FILE = "moses_bpe.json"
_TOKENS_TO_JUDGE = 100
_MAX_UNKNOWN = 0.05
_TEXTS_WATCHED = 1000


class MosesBPETokenizer(PreTrainedTokenizer):
    """Encodes `text` as the source and `text_target` as the target, and decodes as the target.

    Args:
        sides: The source's and the target's subwords, in place of a `vocab_file`.
        starts_source: A source begins with <s>. A target never does: the model adds that itself.
    """

    vocab_files_names: ClassVar[dict[str, str]] = {"vocab_file": _FILE}
    model_input_names: ClassVar[list[str]] = ["input_ids", "attention_mask"]
    # As in Marian's tokenizer: to decode a source, replace `decoder` and `tgt_lang` in a copy.
    separate_vocabs = True

    def __init__(
        self,
        vocab_file: str | None = None,
        *,
        sides: tuple[Subwords, Subwords] | None = None,
        src_lang: str,
        tgt_lang: str,
        starts_source: bool = False,
        **kwargs: Any,
    ) -> None:
        self._source, self._target = sides or _read_sides(vocab_file)
        self.src_lang, self.tgt_lang, self.starts_source = src_lang, tgt_lang, starts_source
        self.encoder, self.decoder = self._source.ids, dict(enumerate(self._target.symbols))
        self._is_target = False
        self._read = self._unknown = 0
        self._counted: set[str] | None = set()  # None once the question is settled
        super().__init__(src_lang=src_lang, tgt_lang=tgt_lang, starts_source=starts_source, **kwargs)
        self._switch_to_input_mode()

    @property
    def vocab_size(self) -> int:
        return len(self.decoder)

    def get_vocab(self) -> dict[str, int]:
        return self._target.ids | self.added_tokens_encoder

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        return self._target.join(tokens, self.tgt_lang)

    def save_vocabulary(self, save_directory: str, filename_prefix: str | None = None) -> tuple[str, ...]:
        path = Path(save_directory, f"{filename_prefix}-{_FILE}" if filename_prefix else _FILE)
        sides = {"source": asdict(self._source), "target": asdict(self._target)}
        path.write_text(json.dumps(sides, ensure_ascii=False), encoding="utf-8")
        return (str(path),)

    def _switch_to_input_mode(self) -> None:
        self._is_target, self.special_tokens_pattern = False, "bos_eos" if self.starts_source else "eos"

    def _switch_to_target_mode(self) -> None:
        self._is_target, self.special_tokens_pattern = True, "eos"

    def _tokenize(self, text: str, **kwargs: Any) -> list[str]:
        if self._is_target:
            return self._target.split(text, self.tgt_lang)
        tokens = self._source.split(text, self.src_lang)
        # The pipeline encodes a source many times, and single characters to learn which ones can be read.
        if self._counted is not None and text not in self._counted and len(tokens) > 1:
            self._counted.add(text)
            if self._warns_of_unknown(tokens) or len(self._counted) == _TEXTS_WATCHED:
                self._counted = None
        return tokens

    def _warns_of_unknown(self, tokens: list[str]) -> bool:
        self._read += len(tokens)
        self._unknown += sum(token not in self.encoder for token in tokens)
        too_many = self._read >= _TOKENS_TO_JUDGE and self._unknown > _MAX_UNKNOWN * self._read
        if too_many:
            logger.warning(
                f"{self._unknown / self._read:.0%} of the source tokens are not in the model's dictionary. "
                f"Check that the text is raw {self.src_lang}, and that the model was converted with the BPE "
                "codes that it was trained with."
            )
        return too_many

    def _convert_token_to_id(self, token: str) -> int:
        ids = self._target.ids if self._is_target else self.encoder
        return ids[token] if token in ids else ids[self.unk_token]

    def _convert_id_to_token(self, index: int) -> str:
        return self.decoder.get(index) or self.unk_token


def _read_sides(vocab_file: str | None) -> tuple[Subwords, Subwords]:
    if vocab_file is None:
        raise ValueError(f"The tokenizer's {_FILE} is missing.")
    sides = json.loads(Path(vocab_file).read_text(encoding="utf-8"))
    return Subwords(**sides["source"]), Subwords(**sides["target"])
