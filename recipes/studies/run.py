"""Run the experiments, and save each system's translations for `recipes.studies.report`.

python -m recipes.studies.run DATA RESULTS --models runs --processes 10
"""

import gc
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial

import torch
import transformers

from hf_nar.retrieval import index

from . import adaptation, autoregressive, calibration, mask_repeat, two_pass
from .study import CORPORA, KNN_CORPORA, TUNED_CORPORA, Study, make_parser

# The longest come first, so that the others fill the gaps.
JOBS: dict[str, Callable[[Study, str], None]] = {
    **{f"tuned-{c}": partial(adaptation.tuned, corpus=c) for c in TUNED_CORPORA},
    **{
        f"paper-{c}": partial(autoregressive.readings, corpus=c, rows=autoregressive.PAPER_ROWS)
        for c in KNN_CORPORA
    },
    **{f"defaults-{c}": partial(adaptation.defaults, corpus=c) for c in CORPORA},
    "calibration-stock": calibration.stock,
    "calibration-test": calibration.stock_test,
    "calibration-glat": calibration.parallel,
    **{
        f"readings-{c}": partial(autoregressive.readings, corpus=c, rows=autoregressive.OTHER_READINGS)
        for c in KNN_CORPORA
    },
    "word-senses": autoregressive.word_senses,
    **{f"two-pass-{s}": partial(two_pass.rows, setting=s) for s in two_pass.SETTINGS},
    "parallel-defaults": two_pass.defaults,
    **{f"mask-repeat-{m}": partial(mask_repeat.decodings, family=m) for m in mask_repeat.MODELS},
    **{f"late-stop-{m}": partial(mask_repeat.late_stop, family=m) for m in mask_repeat.LATE_STOP_MODELS},
}


def run_job(study: Study, job: str) -> bool:
    """A failure is printed, and does not stop the other jobs."""
    transformers.logging.disable_progress_bar()
    index.EXACT_SEARCH_LIMIT = sys.maxsize  # no approximate search comes between the rows
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        JOBS[job](study, job)
    except Exception:
        print(f"{job} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        return False
    finally:
        gc.collect()
        torch.cuda.empty_cache()
    return True


def main() -> None:
    parser = make_parser(__doc__, list(JOBS))
    parser.add_argument("--processes", type=int, default=1, help="jobs side by side")
    options = vars(parser.parse_args())
    patterns, processes = options.pop("only"), options.pop("processes")
    jobs = list(dict.fromkeys(job for pattern in patterns for job in JOBS if fnmatch(job, pattern)))
    if not jobs:
        parser.error(f"no job is named {' or '.join(patterns)}")
    study = Study(**options)
    study.results.mkdir(parents=True, exist_ok=True)

    # A growing attention cache would otherwise make one process hoard the whole GPU's memory.
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // processes)))
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        succeeded = list(pool.map(partial(run_job, study), jobs))
    if failed := [job for job, ok in zip(jobs, succeeded, strict=True) if not ok]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
