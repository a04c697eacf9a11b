"""The arguments of `hf-nar translate`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("translate", help="translate text, PO or XLIFF")
    parser.set_defaults(run="translate:run")
    parser.add_argument("input", nargs="?", default="-", metavar="INPUT", help="default: standard input")
    options.add_model(parser)
    options.add_languages(parser)
    parser.add_argument(
        "--memory",
        action="append",
        metavar="FILE_OR_STORE",
        help="past translations; repeat in order of priority",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="default: standard output")
    parser.add_argument(
        "--explain", type=Path, metavar="PAGE.html", help="also write a page of matches and flags"
    )
    parser.add_argument("--batch-size", type=options.positive_int, metavar="N")
    parser.add_argument(
        "--beams", dest="num_beams", type=options.positive_int, metavar="N", help="default: the model's own"
    )
    parser.add_argument(
        "--fast",
        action="store_const",
        const=True,
        help="faster, above all with a memory; the output may differ",
    )

    parallel = parser.add_argument_group("parallel models (default: the checkpoint's own)")
    parallel.add_argument("--decoding", metavar="NAME", help="such as mask_predict or mask_repeat_predict")
    parallel.add_argument("--iterations", dest="num_iterations", type=options.positive_int, metavar="T")
    parallel.add_argument("--length-beam", dest="length_beam_size", type=options.positive_int, metavar="B")
