"""Options that several commands have."""

import argparse


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least 1")
    return int(text)


def add_languages(parser: argparse.ArgumentParser, required: bool = False) -> None:
    source = "source language, such as en" + ("" if required else "; a store knows its own")
    parser.add_argument("--src", required=required, metavar="LANG", help=source)
    parser.add_argument(
        "--tgt", required=required, metavar="LANG", help="target language, such as de or pt-BR"
    )


def add_model(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="a name on the Hub, or a folder")
    add_prefix(parser)
    add_device(parser)


def add_prefix(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--prefix", help="text to put before each source, in place of the model's own")
    either.add_argument(
        "--prompt",
        dest="prefix",
        type=_prompt,
        metavar="TEMPLATE",
        help=r"for a decoder-only model, in place of its own; {text} is the source, and \n a line break",
    )


def _prompt(text: str) -> str:
    if "{text}" not in text:
        raise argparse.ArgumentTypeError("a prompt needs {text}, where the source goes")
    return text.replace(r"\n", "\n")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--dtype",
        choices=("auto", "float32", "float16", "bfloat16"),
        default="auto",
        help="the model's precision (default: float32 on a CPU, and the checkpoint's own on a GPU)",
    )


def add_fast(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fast",
        action=argparse.BooleanOptionalAction,
        help="fast mode, or the model's generate(), whose output may differ a little "
        "(default: fast mode wherever it applies)",
    )


def add_drafter(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--drafter",
        metavar="MODEL",
        help="a parallel model whose drafts speed --model up; the search is then greedy by default",
    )


def add_glossary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--glossary",
        action="append",
        metavar="FILE",
        help="terms to follow, as TBX, MultiTerm XML, TSV or CSV; repeat in order of priority",
    )


def add_drafts(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--with-drafts",
        action="store_true",
        help="also take a memory's fuzzy, rejected and unreviewed machine translations",
    )


def add_documents(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        action="append",
        metavar="FILE_OR_STORE",
        help="past translations; repeat in order of priority",
    )
    add_drafts(parser)
    parser.add_argument(
        "--format", metavar="NAME", help="such as text, json or android (default: by each file's name)"
    )
    parser.add_argument("--redo-fuzzy", action="store_true", help="also take a PO file's fuzzy entries")
