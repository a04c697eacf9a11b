"""The arguments and the entry point of the `hf-nar` command, whose commands are in `hf_nar.cli`.

It stands beside `hf_nar` because importing that package loads torch, which help and usage errors do without.
Nothing here is public.
"""
