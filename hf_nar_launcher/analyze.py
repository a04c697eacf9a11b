"""The arguments of `hf-nar analyze`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    summary = "count the segments and words to translate by match band, with no model"
    parser = commands.add_parser("analyze", help=summary, description=summary)
    parser.set_defaults(run="analyze:run")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="files or folders")
    options.add_languages(parser)
    options.add_documents(parser)
