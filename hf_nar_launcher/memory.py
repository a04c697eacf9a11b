"""The arguments of `hf-nar memory`."""

import argparse
from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    actions = commands.add_parser("memory", help="build, inspect and edit memories").add_subparsers(
        required=True, metavar="ACTION"
    )

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=summary, description=summary)
        parser.set_defaults(run=f"memory:{name}")
        return parser

    parser = action("build", "Compute a memory's keys and save them as a store. Run it again to resume.")
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="files or stores, in order of priority (none: start empty)"
    )
    options.add_drafts(parser)
    options.add_model(parser)
    options.add_languages(parser)
    parser.add_argument("-o", "--output", required=True, metavar="STORE")
    parser.add_argument(
        "--ngram",
        type=options.positive_int,
        metavar="N",
        help="default: a store's own, or 1, or 2 for a parallel model",
    )
    parser.add_argument(
        "--key-pass", metavar="NAME", help="of a parallel model: first, second, reference or mixed"
    )
    parser.add_argument(
        "--keep-duplicates",
        action=argparse.BooleanOptionalAction,
        help="let all entries with one source vote, not only the newest (default: no, or a store's own)",
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace another store that is in the folder"
    )

    parser = action("export", "Print a memory's entries as JSON Lines or TMX.")
    parser.add_argument("files", nargs="+", metavar="FILE_OR_STORE")
    options.add_drafts(parser)
    options.add_languages(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="default: standard output")
    parser.add_argument(
        "--format", choices=("jsonl", "tmx"), help="default: tmx if OUT ends in .tmx, else jsonl"
    )

    action("info", "Describe a store.").add_argument("store", metavar="STORE")

    parser = action(
        "add", "Add entries to a store and print their ids. They overrule older entries with the same source."
    )
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("files", nargs="*", metavar="FILE")
    options.add_drafts(parser)
    parser.add_argument("--pair", nargs=2, action="append", default=[], metavar=("SOURCE", "TARGET"))

    parser = action("remove", "Remove entries from a store, text and keys alike, and print their ids.")
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("ids", nargs="*", metavar="ID")
    parser.add_argument("--source", action="append", default=[], metavar="TEXT", help="remove by source text")

    parser = action(
        "tune", "Choose the keys and the retrieval settings by BLEU, and save them with the store."
    )
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--model", help="default: the name that the store was built with")
    options.add_device(parser)
    parser.add_argument("--validation", metavar="FILE", help="default: pairs held out of the store meanwhile")
    parser.add_argument(
        "--limit", type=options.positive_int, default=300, metavar="N", help="default: 300 pairs"
    )
    parser.add_argument("--batch-size", type=options.positive_int, metavar="N")
