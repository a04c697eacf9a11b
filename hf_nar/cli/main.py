"""The entry point."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

import transformers

from . import convert, distill, evaluate, memory, train, translate


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="hf-nar", description="Translate with a translation memory, and in parallel."
    )
    parser.add_argument("--version", action="version", version=f"hf-nar {version('hf-nar')}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (translate, memory, evaluate, train, distill, convert):
        command.add_parser(commands)
    arguments = parser.parse_args(argv)

    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("hf-nar: %(message)s"))
    logging.getLogger("hf_nar").addHandler(handler)
    try:
        arguments.run(arguments)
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
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error).strip().split("\n")[0]
