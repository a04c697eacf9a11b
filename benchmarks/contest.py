"""Timing some systems on the same sentences, each at its best setting."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from lineup import System
from systems import Loaded, Materials, Setting, load
from timing import Timing, interleave, rounds_of
from workers import Worker

_TURN_AT_BATCH_1 = 16  # sentences
_TURNS_IN_BATCHES = 2
_MAX_INTRA_THREADS = 8


class Habits(NamedTuple):
    """What suits a kind of device."""

    batch_sizes: tuple[int, ...]  # to choose from; the first is also that of untimed work
    singles: int  # sentences of the warm-up and the trial at batch 1
    rehearses: bool  # a GPU records a graph, or picks a kernel, for each new shape


HABITS = {"cpu": Habits((32, 16, 64), 4, False), "cuda": Habits((256, 64, 128), 32, True)}


def hold(
    systems: Sequence[System],
    materials: Materials,
    timed: Sequence[str],
    spare: Sequence[str],
    batch_sizes: Sequence[int],
) -> dict[str, tuple[Timing, Setting]]:
    """Each system's times and setting. The `spare` sentences, which are not timed, serve the trials."""
    habits, is_singly = HABITS[materials.device], list(batch_sizes) == [1]
    trial = spare[-(habits.singles if is_singly else max(batch_sizes)) :]
    with ExitStack() as stack:
        workers = {one: stack.enter_context(Worker(partial(load, one, materials))) for one in systems}
        for worker in workers.values():
            worker.wait_until_ready()
        settings = {}
        for system, worker in workers.items():
            threads = _thread_choices(materials.device, is_singly) if system.engine == "ctranslate2" else [()]
            settings[system] = worker.call(_best_setting, trial, batch_sizes, threads, habits.rehearses)
            worker.wait_until_idle()
        size = _TURN_AT_BATCH_1 if is_singly else -(-len(timed) // _TURNS_IN_BATCHES)
        timings = _take_turns(workers, settings, rounds_of(timed, size))
    return {system.name: (timings[system.name], settings[system]) for system in systems}


def translate(loaded: Loaded, setting: Setting, texts: Sequence[str]) -> list[str]:
    return loaded.translate(texts, setting)


def _take_turns(
    workers: Mapping[System, Worker], settings: Mapping[System, Setting], rounds: list[Sequence[str]]
) -> dict[str, Timing]:
    by_name = {system.name: worker for system, worker in workers.items()}
    turns = {system.name: partial(workers[system].call, translate, one) for system, one in settings.items()}
    return interleave(turns, rounds, after_turn=lambda name: by_name[name].wait_until_idle())


def _thread_choices(device: str, is_singly: bool) -> Sequence[tuple[int, ...]]:
    """CTranslate2's threads within a batch, and its batches at once. At batch 1, one sentence is in work."""
    if device != "cpu":
        return [(1, 1)] if is_singly else [(1, 1), (1, 2)]
    cores = len(os.sched_getaffinity(0))
    within = [2**power for power in range(min(cores, _MAX_INTRA_THREADS).bit_length())]
    return [(intra, 1 if is_singly else cores // intra) for intra in within]


def _best_setting(
    loaded: Loaded,
    texts: Sequence[str],
    batch_sizes: Sequence[int],
    threads: Sequence[tuple[int, ...]],
    rehearses: bool,
) -> Setting:
    """The best threads at the first batch size, and then the best size with those. It ends warmed up."""
    seconds: dict[Setting, float] = {}

    def time_of(setting: Setting) -> float:
        if setting not in seconds:
            loaded.warm_up(texts if rehearses else texts[:2], setting)
            start = time.perf_counter()
            loaded.warm_up(texts, setting)
            seconds[setting] = time.perf_counter() - start
        return seconds[setting]

    best = min((Setting(batch_sizes[0], *one) for one in threads), key=time_of)
    best = min((best._replace(batch_size=size) for size in batch_sizes), key=time_of)
    loaded.warm_up(texts[:2], best)
    return best
