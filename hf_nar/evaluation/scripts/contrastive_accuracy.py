from hf_nar.evaluation.metrics import ContrastiveAccuracy  # noqa: F401
