from hf_nar.evaluation.metrics import RetrievalAccuracy  # noqa: F401
