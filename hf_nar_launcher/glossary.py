"""The arguments of `hf-nar glossary`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    actions = commands.add_parser("glossary", help="propose a glossary from a memory").add_subparsers(
        required=True, metavar="ACTION"
    )
    summary = "List the terms that a memory translates consistently and the model does not."
    parser = actions.add_parser("extract", help=summary, description=summary)
    parser.set_defaults(run="glossary:extract")
    parser.add_argument("files", nargs="+", metavar="MEMORY", help="files or stores, in order of priority")
    options.add_model(parser)
    options.add_languages(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="TERMS.tsv", help="a new file (default: standard output)"
    )
    parser.add_argument(
        "--min-count",
        type=options.positive_int,
        metavar="N",
        help="entries that must have a term (default: 5, or 3 in a small memory)",
    )
    parser.add_argument("--batch-size", type=options.positive_int, metavar="N")
    options.add_fast(parser)
