"""Build a datastore with one process for each device. It takes the arguments of `hf-nar memory build`:

    accelerate launch recipes/build_datastore.py memory.tmx --model M --src en --tgt de -o store

On CPUs, launch with `--multi_gpu --num_processes N`. With `--cpu`, accelerate starts a single process.
"""

import sys

from hf_nar.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["memory", "build", *sys.argv[1:]]))
