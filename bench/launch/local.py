"""Runs side by side on this machine's devices."""

import os
import subprocess
import time
from collections.abc import Sequence

from bench.launch.worker import Worker, stop
from bench.progress import say
from bench.runs.machine import usable_cores


def run_locally(workers: Sequence[Worker], devices: Sequence[str]) -> None:
    """One worker at a time on each device; the cores are divided between them."""
    threads = os.environ.get("OMP_NUM_THREADS", str(max(1, usable_cores() // len(devices))))
    waiting = list(workers)
    running: dict[int, tuple[Worker, subprocess.Popen[bytes]]] = {}
    try:
        while waiting or running:
            for slot, device in enumerate(devices):
                if slot in running and running[slot][1].poll() is not None:
                    running.pop(slot)[0].report()
                if slot not in running and waiting:
                    worker = waiting.pop(0)
                    say(f"{worker.title}: on {device}, log in {worker.log}")
                    process = worker.start("--device", device, OMP_NUM_THREADS=threads)
                    running[slot] = worker, process
            time.sleep(0.1)
    finally:
        stop([process for _, process in running.values()])
