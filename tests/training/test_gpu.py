import json
import subprocess
import sys

import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize(("architecture", "precision"), [("glat", "bf16"), ("ccan", "fp16")])
def test_a_run_in_mixed_precision_on_the_gpu(training, architecture, precision, tmp_path):
    # accelerate keeps one precision for the life of a process.
    command = [sys.executable, "-m", "hf_nar", "train", *training, "--architecture", architecture]
    for steps in ("20", "40"):
        subprocess.run(
            [*command, "--set", f"precision={precision}", "--steps", steps, "-o", tmp_path / "run"],
            check=True,
        )
    report = json.loads((tmp_path / "run" / "training.json").read_text())
    assert report["device"] != "cpu"
    assert report["history"][-1]["loss"] < report["history"][0]["loss"] - 0.2
