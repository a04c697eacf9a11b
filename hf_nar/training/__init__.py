"""Training and distillation, in one process or under `accelerate launch`."""
