"""The arguments of `hf-nar serve`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("serve", help="serve translators' editors and a web page")
    parser.set_defaults(run="serve:run")
    options.add_model(parser, required=False)
    parser.set_defaults(dtype=None)  # so that it shows whether one was given
    options.add_languages(parser)
    parser.add_argument(
        "--memory",
        action="append",
        metavar="FILE_OR_STORE",
        help="past translations; repeat in order of priority. If the first is a store, corrections go there",
    )
    options.add_glossary(parser)
    parser.add_argument("--beams", type=options.positive_int, metavar="N", help="default: the model's own")
    options.add_drafter(parser)
    parser.add_argument(
        "--api-key", metavar="KEY", help="what every request must give (default: $HF_NAR_API_KEY, or none)"
    )
    parser.add_argument(
        "--settings",
        type=Path,
        metavar="FILE.toml",
        help="several language pairs and customers, in place of the options above",
    )
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1); others need a key")
    parser.add_argument("--port", type=int, help="default: 8500")
    parser.add_argument(
        "--uploads", metavar="FOLDER", help="keeps the glossaries that clients upload over a restart"
    )
