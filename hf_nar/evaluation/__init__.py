"""Measuring translations and tuning memories. `hf_nar.evaluation.metrics` is public."""
