"""Rewrite the tables and plots of docs/studies.md from what `recipes.studies.run` saved.

python -m recipes.studies.report DATA RESULTS --models runs
"""

import re
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from . import calibration_tables, knn_tables, mask_repeat_tables, two_pass
from .study import Study, make_parser

# Each with the jobs that it is made from. One whose jobs have not run is left as it is.
TABLES: dict[str, tuple[Callable[[Study], str], str]] = {
    "mask-repeat": (mask_repeat_tables.mask_repeat, "mask-repeat-*"),
    "late-stop": (mask_repeat_tables.late_stop, "late-stop-*"),
    "variants": (mask_repeat_tables.variants, "mask-repeat-*"),
    "easy-first": (mask_repeat_tables.easy_first, "mask-repeat-disco"),
    "repeats": (mask_repeat_tables.repeats, "mask-repeat-*"),
    "perplexity": (mask_repeat_tables.perplexity, "mask-repeat-cmlm-de-en"),
    "paper-rows": (knn_tables.paper_rows, "paper-*"),
    "readings": (knn_tables.readings, "readings-*"),
    "calibration-stock": (calibration_tables.stock, "calibration-stock"),
    "calibration-test": (calibration_tables.stock_test, "calibration-test"),
    "key-passes": (calibration_tables.key_passes, "calibration-glat"),
    "parallel-defaults": (calibration_tables.parallel_defaults, "parallel-defaults"),
    "word-senses": (knn_tables.word_senses, "word-senses"),
    **{
        f"parallel-{s}": (partial(knn_tables.parallel, setting=s), f"two-pass-{s}") for s in two_pass.SETTINGS
    },
    "parallel-contrasts": (knn_tables.parallel_contrasts, "two-pass-*"),
    "defaults": (knn_tables.defaults, "defaults-*"),
    "fine-tuning": (knn_tables.fine_tuning, "tuned-*"),
}
PLOTS = {
    "mask-repeat-plot": (mask_repeat_tables.plot, "mask-repeat-*"),
    "ngram-size-plot": (knn_tables.plot, "two-pass-*"),
}


def main() -> None:
    parser = make_parser(__doc__, [*TABLES, *PLOTS])
    parser.add_argument("--page", type=Path, default=Path("docs/studies.md"))
    options = vars(parser.parse_args())
    page, patterns = options.pop("page"), options.pop("only")
    study = Study(**options)

    def is_due(name: str, jobs: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in patterns) and any(
            study.results.glob(f"{jobs}.jsonl")
        )

    for name, (make_table, jobs) in TABLES.items():
        if is_due(name, jobs):
            table = make_table(study)
            print(name, table, "", sep="\n", flush=True)
            page.write_text(with_table(page.read_text(encoding="utf-8"), name, table), encoding="utf-8")
    for name, (plot, jobs) in PLOTS.items():
        if is_due(name, jobs):
            plot(study, page.parent)


def with_table(page: str, name: str, table: str) -> str:
    """The table goes after its marker, in place of any that is there."""
    before, marker, after = page.partition(f"<!-- table: {name} -->\n")
    if not marker:
        raise SystemExit(f"The page has no marker for the table {name}.")
    return f"{before}{marker}\n{table}\n" + re.sub(r"\A\n(\|.*\n)+", "", after)


if __name__ == "__main__":
    main()
