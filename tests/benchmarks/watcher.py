"""The time and memory of a `run` command."""

import json
import os
import shutil
import subprocess
import sys

# Runs the command up to its first training step, or to its end, and watches its own memory.
WATCHER = """
import json, os, sys, threading, time, types
start, peak = time.perf_counter(), [0]
def watch():
    while True:
        status = open("/proc/self/status").read()
        peak[0] = max(peak[0], int(status.split("RssAnon:")[1].split()[0]))
        time.sleep(0.1)
def finish(*_):
    print(json.dumps([time.perf_counter() - start, peak[0] / 1e6, time.process_time()]), flush=True)
    os._exit(0)
threading.Thread(target=watch, daemon=True).start()
from bench.cli import main
from methods.training.step import Step
from metrics.base import cache
if sys.argv[1] == "unchecked start":
    cache._digest = lambda path: types.SimpleNamespace(hexdigest=lambda: cache._last_entry(path)[2])
def blank(path, shape, dtype, resume=cache._resume):
    if path.suffix == ".u64":
        return resume(path, shape, dtype)
    cache.open_memmap(path, "w+", dtype, shape)
    cache._add_entry(path, shape[0], hashed := cache._digest(path))
    return shape[0], hashed
if sys.argv[1] == "blank start":  # caches zeros for the pixels and labels, which decodes nothing
    cache._resume = blank
if sys.argv[1].endswith("start"):
    Step.__call__ = finish
assert main(sys.argv[2:]) == 0
finish()
"""


def watch(folder, until, dataset, data, method, *settings):
    """Seconds, gigabytes and CPU seconds. The run and its cache are in `folder`."""
    shutil.rmtree(folder / "runs", ignore_errors=True)
    command = [sys.executable, "-c", WATCHER, until, "run", "--methods", method, *settings]
    command += ["--dataset", dataset, "--data", data, "--preset", "tiny", "--no-constant"]
    environment = os.environ | {"BENCH_CACHE": str(folder / "cache")}
    output = subprocess.check_output(command, cwd=folder, env=environment)
    return json.loads(output.splitlines()[-1])
