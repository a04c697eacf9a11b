"""Running the trials of one call, a way at a time, so that each way has full batches."""

from collections.abc import Sequence

import numpy as np

from ..retrieval.config import KNNConfig
from ..text.entries import Entry
from .backends.backend import Task, ample_length
from .decoder import Decoder, Request
from .trial import Trial, Way


def run_trials(
    task: Task, decoder: Decoder, trials: Sequence[Trial], batch_size: int, is_retry: bool = False
) -> None:
    log_probs: dict[Entry, np.ndarray] = {}
    for way in Way:
        rewordings = {trial: rewording for trial in trials if (rewording := trial.rewording(way))}
        if not rewordings:
            continue
        requests = [request for trial, one in rewordings.items() for request in trial.requests(way, one)]
        is_first = way is Way.AS_ASKED and not is_retry
        decode = decoder if is_first else _retrying(task, way, requests, decoder.max_tokens)
        decoded = iter(decode(requests, batch_size))
        for trial, rewording in rewordings.items():
            trial.add(way, [next(decoded) for _ in rewording.parts], decoder.wanted, rewording)

        pairs = dict.fromkeys(pair for trial in rewordings for pair in trial.pairs_to_score(way))
        new = [pair for pair in pairs if pair not in log_probs]
        log_probs.update(zip(new, decoder.scorer.log_probs(new), strict=True))
        for trial in rewordings:
            trial.take_scores(way, log_probs)


def _retrying(task: Task, way: Way, requests: Sequence[Request], max_tokens: int) -> Decoder:
    # A piece that failed once is apt to run away.
    longest = max(map(len, task.codec.encode_sources([request.model_text for request in requests])))
    ample = task.min_length + ample_length(longest, task.codec)
    options = task.options | {"max_new_tokens": min(ample, max_tokens + 1)}
    # For the model alone the store stays, with no weight, so that fast mode uses the weights it has prepared.
    knn_config = KNNConfig(weight=0.0, examples=0) if way is Way.MODEL_ALONE else task.knn_config
    return Decoder(task._replace(knn_config=knn_config, options=options, is_retry=True))
