from hf_nar.evaluation.metrics import BleuByLength  # noqa: F401
