"""Running the trials of one call, a way at a time, so that each way has full batches."""

from collections.abc import Sequence

import numpy as np

from ..retrieval.config import KNNConfig
from ..text.entries import Entry
from .backends.backend import Task
from .decoder import Decoder
from .trial import Trial, Way


def run_trials(task: Task, decoder: Decoder, trials: Sequence[Trial], batch_size: int) -> None:
    log_probs: dict[Entry, np.ndarray] = {}
    for way in Way:
        rewordings = {trial: rewording for trial in trials if (rewording := trial.rewording(way))}
        if not rewordings:
            continue
        # The store stays, so that fast mode uses the weights that it has prepared.
        own = Decoder(task._replace(knn_config=KNNConfig(weight=0.0))) if way is Way.MODEL_ALONE else decoder
        requests = [request for trial, one in rewordings.items() for request in trial.requests(way, one)]
        decoded = iter(own(requests, batch_size))
        for trial, rewording in rewordings.items():
            trial.add(way, [next(decoded) for _ in rewording.parts], decoder.wanted, rewording)

        pairs = dict.fromkeys(pair for trial in rewordings for pair in trial.pairs_to_score(way))
        new = [pair for pair in pairs if pair not in log_probs]
        log_probs.update(zip(new, decoder.scorer.log_probs(new), strict=True))
        for trial in rewordings:
            trial.take_scores(way, log_probs)
