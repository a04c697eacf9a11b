"""The papers' algorithms: masks, refinement, two-pass kNN and the logits processor."""
