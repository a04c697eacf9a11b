"""Running a recipe in two real processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

RECIPES = Path(__file__).parents[1] / "recipes"


def start_recipe(name, *arguments):
    return _start(_free_port(), "", RECIPES / f"{name}.py", arguments)


def run_on_two_machines(script, *arguments):
    """Each has a launcher and one process, and they meet on loopback. Gives the errors of each."""
    port, machine = _free_port(), "--num_machines 2 --main_process_ip 127.0.0.1 --machine_rank"
    launchers = [_start(port, f"{machine} {rank}", script, arguments) for rank in (0, 1)]
    try:
        errors = [launcher.communicate(timeout=240)[1] for launcher in launchers]
    finally:
        for launcher in launchers:
            if launcher.poll() is None:
                kill(launcher)
    assert [launcher.returncode for launcher in launchers] == [0, 0], errors
    return errors


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _start(port, options, script, arguments):
    launch = (
        f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port} {options}"
    )
    return subprocess.Popen(
        [sys.executable, *launch.split(), script, *map(str, arguments)],
        env=os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        stderr=subprocess.PIPE,
        text=True,
    )


def run_recipe(name, *arguments):
    """Gives what the processes wrote to standard error."""
    with start_recipe(name, *arguments) as launcher:
        _, errors = launcher.communicate(timeout=240)
    assert launcher.returncode == 0, errors
    return errors


def kill(launcher):
    processes = [psutil.Process(launcher.pid), *psutil.Process(launcher.pid).children(recursive=True)]
    for process in processes:
        process.kill()
