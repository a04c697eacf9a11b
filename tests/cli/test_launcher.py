import argparse
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
from sacrebleu.metrics import BLEU

from hf_nar.conversion import stock
from hf_nar.modeling.architectures import ARCHITECTURES, is_own
from hf_nar_launcher import convert, evaluate
from hf_nar_launcher.main import make_parser

ROOT = Path(__file__).parents[2]


def commands_of(parser, name=""):
    """Each parser by the words that reach it, such as "memory build"."""
    yield name.strip(), parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from commands_of(inner, f"{name} {word}")


COMMANDS = dict(commands_of(make_parser()))


@pytest.mark.parametrize(
    ("arguments", "code", "answer"),
    [
        *((f"{name} --help", 0, f"usage: hf-nar {name}") for name in COMMANDS),
        ("--version", 0, "hf-nar "),
        ("", 2, "required: COMMAND"),
        ("translate --model m --beams 0", 2, "not a whole number"),
        ("convert m -o out --architecture disco", 2, "invalid choice"),
    ],
)
def test_help_version_and_usage_errors_import_nothing_heavy(arguments, code, answer):
    script = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["hf-nar"]
    program = f"import pkgutil; pkgutil.resolve_name({script!r})()"
    command = [sys.executable, "-X", "importtime", "-c", program, *arguments.split()]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == code
    assert answer in (result.stderr if code else result.stdout)
    imported = set(re.findall(r"^import time:.*\| +(\w+)", result.stderr, re.MULTILINE))
    assert "hf_nar_launcher" in imported
    assert not imported & {"hf_nar", "torch", "transformers"}


def test_every_command_names_a_function():
    for name, parser in COMMANDS.items():
        if not any(other != name and other.startswith(name) for other in COMMANDS):
            assert callable(resolve_name(f"hf_nar.cli.{parser.get_default('run')}")), name


def test_the_choices_that_the_launcher_repeats_are_the_packages():
    assert convert.ARCHITECTURES == stock.ARCHITECTURES
    assert set(evaluate.TOKENIZERS) <= {*BLEU.TOKENIZERS, "moses"}
    (architecture,) = (action for action in COMMANDS["train"]._actions if action.dest == "architecture")
    listed = re.sub(r" \(.*?\)|;.*", "", architecture.help)
    own = [name for name, model_class in ARCHITECTURES.items() if is_own(model_class)]
    assert re.split(", | or ", listed) == [*own, "teacher", "your own"]
