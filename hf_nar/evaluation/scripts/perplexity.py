from hf_nar.evaluation.metrics import Perplexity  # noqa: F401
