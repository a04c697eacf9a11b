"""`main(argv)`, which runs the `hf-nar` command from Python and returns its exit code."""

from hf_nar_launcher.main import main

__all__ = ["main"]
