"""Under torchrun: rank 0 runs the command, and calls on the others for neural work."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from bench.runs.job import Job
from bench.runs.model import open_model
from bench.runs.predict import predict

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
    from methods.training import distributed  # which needs torch

    backend = "cpu:gloo,cuda:nccl" if device.startswith("cuda") else "gloo"
    with distributed.process_group(backend, _PATIENCE):
        yield
        if distributed.rank() == 0:
            distributed.from_first(lambda: None)  # the end, for `follow`


def follow(jobs: Iterable[Job]) -> None:
    """Take part in each stage that rank 0 calls for, and write nothing."""
    from methods.training import distributed

    by_name = {job.folder.path.name: job for job in jobs}
    while call := distributed.from_first(lambda: ()):
        stage, job = call[0], by_name[call[1]]
        method = job.method()
        if stage == "train":
            method.train(replace(job.task(), log=lambda history: None))
        else:
            method.load(open_model(job.folder.path).path)
            predict(method, job.data.given(job.experiment.inputs)[stage])
