"""Under torchrun: rank 0 runs the command, and calls on the others for neural work."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from bench.runs.predict import predict
from bench.runs.runner import Run
from methods.training import distributed

_PATIENCE = timedelta(days=2)  # the others wait while rank 0 decodes a dataset or scores


def launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "RANK" in os.environ


def is_follower() -> bool:
    return launched() and os.environ["RANK"] != "0"


def own_device(device: str) -> str:
    return (
        f"cuda:{os.environ['LOCAL_RANK']}" if launched() and device.startswith("cuda") else device
    )


@contextmanager
def joined(device: str) -> Iterator[None]:
    if not launched():
        yield
        return
    import torch

    if on_gpu := device.startswith("cuda"):
        torch.cuda.set_device(device)
    with distributed.process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", _PATIENCE):
        yield
        if distributed.rank() == 0:
            distributed.from_first(lambda: None)  # the end, for `follow`


def follow(runs: Iterable[Run]) -> None:
    """Take part in each stage that `Runner` calls for, and write nothing."""
    by_name = {run.folder.path.name: run for run in runs}
    while call := distributed.from_first(lambda: ()):
        stage, name = call
        runner, experiment, seed = by_name[name]
        folder = runner.folder(experiment, seed)
        method = experiment.entry.cls(experiment.config, runner.runtime)
        if stage == "train":
            task = runner.task(seed, folder, experiment.inputs)
            method.train(replace(task, log=lambda history: None))
        else:
            method.load(folder.path)
            predict(method, runner.given(experiment.inputs)[stage])
