"""A parallel model under its own `generate()`."""

from ...families.batching import pad_rows
from ...families.runtime import device_of
from ...fast.parallel import fast_model
from ...generation.options import resolve_options
from ...retrieval.keys import KeyMaker
from .backend import Guide, Row, Task


class ParallelBackend:
    """Decodes with a parallel model's `generate()`."""

    samples = False
    reads_terms = False
    waits_for_longest = False

    def __init__(self, task: Task) -> None:
        self._task, self.scorer = task, KeyMaker(task.model, task.codec, ngram=1)
        self._options = task.options | {"return_dict_in_generate": True, "output_passes": False}
        if task.store is not None:
            self._options |= {"datastore": task.store, "knn_config": task.knn_config}
        resolved = resolve_options(self._options, task.model.generation_config, task.model.decodings)
        if resolved.fast:  # once, since seeing that the weights are unchanged takes a while
            self._options["_stand_in"] = fast_model(task.model, resolved.shortlist)
        self.wanted = resolved.num_return_sequences
        self.max_tokens = resolved.max_tokens or task.codec.max_tokens - 1

    def decode(
        self,
        sources: list[list[int]],
        lookup_texts: list[str] | None,
        rivals: list[list[int]] | None = None,
        guides: list[Guide] | None = None,
    ) -> list[list[Row]]:
        model, pad_id = self._task.model, self._task.codec.tokenizer.pad_token_id
        input_ids, mask = pad_rows(sources, pad_id, device_of(model))
        padded_rivals = pad_rows(rivals, pad_id, device_of(model)) if rivals else None
        output = model.generate(
            input_ids,
            attention_mask=mask.long(),
            _lookup_texts=lookup_texts,
            _rivals=padded_rivals,
            **self._options,
        )
        rows = list(map(Row, output.sequences.tolist(), output.num_passes.tolist()))
        return [rows[start : start + self.wanted] for start in range(0, len(rows), self.wanted)]
