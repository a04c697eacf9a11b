"""Makes a drafter for a teacher from source text. docs/drafters.md explains it.

Other arguments, such as --minutes and --set, go to `hf-nar train`. Run it again to resume.
"""

import argparse
import sys
from pathlib import Path

from hf_nar.cli.main import main as hf_nar
from hf_nar.cli.options import load_tokenizer
from hf_nar.formats.files import read_entries, read_sources
from hf_nar.retrieval.parts import digest
from hf_nar.training.recipe import read_recipe
from hf_nar.training.splicing import splice
from hf_nar.training.vocabulary import trim_tokenizer

RECIPE = Path(__file__).parent / "configs" / "drafter.toml"


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", metavar="DATA", help="one source on each line, or pairs as for a memory")
    parser.add_argument("--model", required=True, help="the teacher: a name on the Hub, or a folder")
    parser.add_argument("--prefix", help="text to put before each of the teacher's sources")
    parser.add_argument("--src", required=True, metavar="LANG")
    parser.add_argument("--tgt", required=True, metavar="LANG")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--spliced", type=int, default=10, metavar="N", help="spliced sentences for each source (default: 10)"
    )
    parser.add_argument("--batch-size", metavar="N", help="of the teacher")
    parser.add_argument("--fast", action="store_true", help="the teacher translates in fast mode")
    parser.add_argument("--recipe", type=Path, default=RECIPE, metavar="FILE")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    return parser


def make_drafter(arguments: argparse.Namespace, for_training: list[str]) -> int:
    languages = arguments.src, arguments.tgt
    common = ["--src", arguments.src, "--tgt", arguments.tgt]
    recipe, whole = read_recipe(arguments.recipe, arguments.set), load_tokenizer(arguments.model)
    texts = [" ".join(entry.source.split()) for entry in read_sources(arguments.data, *languages)]
    texts += splice(texts, arguments.spliced * len(texts))

    # Named after what it is made from, so that a run with another teacher or text cannot pick it up.
    origin = digest(arguments.model, arguments.prefix, languages, texts)
    work = arguments.output.with_name(arguments.output.name + ".data") / origin
    sources, distilled, tokenizer = work / "sources.txt", work / "distilled.jsonl", work / "tokenizer"
    if not distilled.exists():
        work.mkdir(parents=True, exist_ok=True)
        sources.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
        given = {"model": arguments.model, "prefix": arguments.prefix, "batch-size": arguments.batch_size}
        teacher = [f"--{flag}={value}" for flag, value in given.items() if value is not None]
        teacher += ["--fast"] if arguments.fast else []
        if failure := hf_nar(["distill", str(sources), *teacher, *common, "--beams=1", "-o", str(distilled)]):
            return failure

    both_sides = [text for pair in read_entries(distilled, *languages) for text in (pair.source, pair.target)]
    trim_tokenizer(whole, both_sides, recipe.vocabulary).save_pretrained(tokenizer)
    settings = [f"--recipe={arguments.recipe}", *(f"--set={one}" for one in arguments.set), *for_training]
    paths = [str(distilled), "--tokenizer", str(tokenizer), "-o", str(arguments.output)]
    return hf_nar(["train", *paths, *common, *settings])


if __name__ == "__main__":
    try:
        sys.exit(make_drafter(*make_parser().parse_known_args()))
    except (OSError, ValueError) as error:
        sys.exit(f"drafter.py: {error}")
