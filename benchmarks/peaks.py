"""A system's peak memory, in a process that has done nothing else. It needs Linux."""

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from lineup import System
from systems import Materials, Setting, load
from workers import apart

BATCH_SIZE = 32
_SINGLES = 4


def peaks_of(system: System, materials: Materials, texts: Sequence[str]) -> dict[str, dict[str, float]]:
    """Megabytes, by occasion. On a CPU, fast mode runs with an empty cache folder, and then again."""
    prepares = system.engine == "fast" and materials.device == "cpu"
    with TemporaryDirectory() as cache:
        measure = partial(_measure, system, materials, texts[:BATCH_SIZE], cache)
        return {
            one: apart(measure, is_fresh=True) for one in (("first use", "cached") if prepares else ("",))
        }


def _measure(system: System, materials: Materials, texts: Sequence[str], cache: str) -> dict[str, float]:
    os.environ["HF_NAR_CACHE"] = cache
    threads = (1, 1) if system.engine == "ctranslate2" else ()
    found = {"imports": _resident_peak()}
    loaded = load(system, materials)
    loaded.translate(texts[:_SINGLES], Setting(1, *threads))
    found["singly"] = _resident_peak()
    loaded.translate(texts, Setting(BATCH_SIZE, *threads))
    found["batched"] = _resident_peak()
    if materials.device == "cuda" and not threads:
        found["gpu"] = torch.cuda.max_memory_reserved() / 1e6
    return found


def _resident_peak() -> float:
    """The kernel's own record. Sampling misses short peaks, and getrusage() inherits the parent's."""
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
