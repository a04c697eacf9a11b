"""`hf-nar distill` with one process for each device. docs/training.md has the arguments and examples.

On CPUs, launch with `--multi_gpu --num_processes N`. With `--cpu`, accelerate starts a single process.
"""

import sys

from hf_nar.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main(["distill", *sys.argv[1:]]))
