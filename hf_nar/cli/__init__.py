"""The `hf-nar` command: argument parsing and printing only."""
