"""Running a recipe in two real processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil


def start_recipe(name, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port}"
    recipe = Path(__file__).parents[1] / "recipes" / f"{name}.py"
    return subprocess.Popen(
        [sys.executable, *launch.split(), recipe, *map(str, arguments)],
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
