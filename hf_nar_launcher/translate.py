"""The arguments of `hf-nar translate`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("translate", help="translate text, documents and localisation files")
    parser.set_defaults(run="translate:run")
    parser.add_argument(
        "inputs", nargs="*", default=["-"], metavar="INPUT", help="files or folders (default: standard input)"
    )
    options.add_model(parser)
    options.add_languages(parser)
    options.add_documents(parser)
    options.add_glossary(parser)
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="a file, or a folder for several (default: standard output)"
    )
    parser.add_argument(
        "--update", action="store_true", help="keep what OUT has, and translate only what is new"
    )
    parser.add_argument(
        "--explain", type=Path, metavar="PAGE.html", help="also write a page of matches and flags"
    )
    parser.add_argument("--strict", action="store_true", help="exit with 3 if a warning remains")
    parser.add_argument("--batch-size", type=options.positive_int, metavar="N")
    parser.add_argument(
        "--beams", dest="num_beams", type=options.positive_int, metavar="N", help="default: the model's own"
    )
    options.add_fast(parser)
    options.add_drafter(parser)
    parser.add_argument(
        "--distributed", action="store_true", help="share the work among the processes of accelerate launch"
    )

    parallel = parser.add_argument_group("parallel models (default: the checkpoint's own)")
    parallel.add_argument("--decoding", metavar="NAME", help="such as mask_predict or mask_repeat_predict")
    parallel.add_argument("--iterations", dest="num_iterations", type=options.positive_int, metavar="T")
    parallel.add_argument("--length-beam", dest="length_beam_size", type=options.positive_int, metavar="B")
