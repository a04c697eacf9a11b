"""Parallel models from other checkpoints."""
