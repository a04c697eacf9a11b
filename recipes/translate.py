"""Translate with one process for each device. It takes the arguments of `hf-nar translate`:

    accelerate launch recipes/translate.py large.txt --model M --src en --tgt de -o large.de.txt

On CPUs, launch with `--multi_gpu --num_processes N`. With `--cpu`, accelerate starts a single process.
"""

import sys

from hf_nar.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["translate", "--distributed", *sys.argv[1:]]))
