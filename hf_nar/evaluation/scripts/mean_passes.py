from hf_nar.evaluation.metrics import MeanPasses  # noqa: F401
