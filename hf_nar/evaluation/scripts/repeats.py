from hf_nar.evaluation.metrics import Repeats  # noqa: F401
