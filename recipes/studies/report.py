"""Rewrite the tables and plots of docs/studies.md from what `recipes.studies.run` saved.

python -m recipes.studies.report DATA RESULTS --models runs
"""

import re
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from . import knn_tables, mask_repeat_tables, two_pass
from .study import Study, make_parser

TABLES: dict[str, Callable[[Study], str]] = {
    "mask-repeat": mask_repeat_tables.mask_repeat,
    "variants": mask_repeat_tables.variants,
    "easy-first": mask_repeat_tables.easy_first,
    "repeats": mask_repeat_tables.repeats,
    "perplexity": mask_repeat_tables.perplexity,
    "paper-rows": knn_tables.paper_rows,
    "readings": knn_tables.readings,
    "rivals": knn_tables.rivals,
    "word-senses": knn_tables.word_senses,
    **{f"parallel-{s}": partial(knn_tables.parallel, setting=s) for s in two_pass.SETTINGS},
    "parallel-contrasts": knn_tables.parallel_contrasts,
    "defaults": knn_tables.defaults,
    "fine-tuning": knn_tables.fine_tuning,
}
PLOTS = {"mask-repeat-plot": mask_repeat_tables.plot, "ngram-size-plot": knn_tables.plot}


def main() -> None:
    parser = make_parser(__doc__, [*TABLES, *PLOTS])
    parser.add_argument("--page", type=Path, default=Path("docs/studies.md"))
    options = vars(parser.parse_args())
    page, patterns = options.pop("page"), options.pop("only")
    study = Study(**options)
    for name in (name for name in [*TABLES, *PLOTS] if any(fnmatch(name, pattern) for pattern in patterns)):
        if name in PLOTS:
            PLOTS[name](study, page.parent)
            continue
        table = TABLES[name](study)
        print(name, table, "", sep="\n", flush=True)
        before, marker, after = page.read_text(encoding="utf-8").partition(f"<!-- table: {name} -->\n\n")
        if not marker:
            raise SystemExit(f"{page} has no place for the table {name}.")
        page.write_text(f"{before}{marker}{table}\n" + re.sub(r"\A(\|.*\n)*", "", after), encoding="utf-8")


if __name__ == "__main__":
    main()
