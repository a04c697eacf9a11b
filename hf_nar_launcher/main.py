"""The entry point, which parses the arguments and only then imports the command that they name."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

from . import analyze, convert, distill, evaluate, glossary, memory, serve, train, translate


def make_parser() -> argparse.ArgumentParser:
    """Build the parser of all commands. Each sets `run` to its "module:function" in `hf_nar.cli`."""
    parser = argparse.ArgumentParser(
        prog="hf-nar",
        description="Translate with a translation memory, and in parallel.",
        parents=[_imports_parser()],
    )
    parser.add_argument("--version", action="version", version=f"hf-nar {version('hf-nar')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (translate, serve, analyze, memory, glossary, evaluate, train, distill, convert):
        command.add_parser(commands)
    return parser


def _imports_parser() -> argparse.ArgumentParser:
    """The parser of the one option that may stand anywhere in any command."""
    parser = argparse.ArgumentParser(prog="hf-nar", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE_OR_FILE.py",
        help="your own code, which registers an architecture or a decoding",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code. A user's mistake becomes one line on standard error."""
    own_code, others = _imports_parser().parse_known_args(argv)
    arguments = make_parser().parse_args(others, own_code)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("hf-nar: %(message)s"))
    logging.getLogger("hf_nar").addHandler(handler)
    try:
        return _run(arguments) or 0
    except BrokenPipeError:  # as under `| head`; without this, Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError, ImportError) as error:
        print(f"hf-nar: error: {_one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        logging.getLogger("hf_nar").removeHandler(handler)


def _run(arguments: argparse.Namespace) -> int | None:
    import transformers  # slow, so not before the arguments are known to be good

    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    for name in arguments.imports:
        _import(name)
    if getattr(arguments, "with_drafts", False):
        resolve_name("hf_nar.cli.options:take_drafts")(arguments)
    return resolve_name(f"hf_nar.cli.{arguments.run}")(arguments)


def _import(name: str) -> None:
    folder = Path.cwd()
    if name.endswith(".py"):
        path = Path(name).resolve(strict=True)
        folder, name = path.parent, path.stem
    sys.path.insert(0, str(folder))  # as Python does for a script
    import_module(name)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error).strip().split("\n")[0]
