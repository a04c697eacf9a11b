"""Make a memory and an empty catalog of held-out messages from a folder of compiled catalogs.

python benchmarks/catalog_split.py usr/share/locale/fr/LC_MESSAGES fr FOLDER

FOLDER gets memory.jsonl, test.jsonl, and empty.po with the test sources and some messages that have plurals.
"""

import argparse
import json
import random
import re
from pathlib import Path

import polib

WORDS = range(4, 60)
PLURAL_MESSAGES = 20
PRINTF = re.compile(r"%(?:\d+\$)?[-#0]*[\d.*]*(?:hh?|ll?|[zjt])?[cdfgimopsuxX%]")


def is_usable(source: str) -> bool:
    return len(source.split()) in WORDS and "\n" not in source


def emptied(message: polib.MOEntry) -> polib.POEntry:
    # A compiled catalog has no flags, and without this one msgfmt would not compare placeholders.
    is_format = PRINTF.search(message.msgid + message.msgid_plural) and "%" not in PRINTF.sub(
        "", message.msgid
    )
    return polib.POEntry(
        msgid=message.msgid,
        msgid_plural=message.msgid_plural,
        msgstr_plural=dict.fromkeys(range(2) if message.msgid_plural else (), ""),
        flags=["c-format"] if is_format else [],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("catalogs", type=Path)
    parser.add_argument("language")
    parser.add_argument("output", type=Path)
    parser.add_argument("--held-out", type=int, default=300)
    arguments = parser.parse_args()

    catalogs = [polib.mofile(str(path)) for path in sorted(arguments.catalogs.glob("*.mo"))]
    by_source = {one.msgid.strip(): one for catalog in catalogs for one in catalog if is_usable(one.msgid)}
    messages = random.Random(0).sample(list(by_source.values()), len(by_source))
    singular = [one for one in messages if not one.msgid_plural and one.msgstr != one.msgid]
    test, memory = singular[: arguments.held_out], singular[arguments.held_out :]
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, split in (("test", test), ("memory", memory)):
        lines = [json.dumps({"en": one.msgid, arguments.language: one.msgstr}) + "\n" for one in split]
        (arguments.output / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")

    empty = polib.POFile()
    header = max(catalogs, key=len).metadata
    empty.metadata = header | {"Language": arguments.language, "Content-Type": "text/plain; charset=UTF-8"}
    empty.extend(map(emptied, test + [one for one in messages if one.msgid_plural][:PLURAL_MESSAGES]))
    empty.save(str(arguments.output / "empty.po"))
    print(f"Catalogs: {len(catalogs)}, memory: {len(memory)}, held out: {len(test)}")


if __name__ == "__main__":
    main()
