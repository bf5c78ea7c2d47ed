"""Run under torchrun: writes this rank's weights after an unbroken and an interrupted run."""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from methods import Runtime, Studies, Task
from methods.tensors import save_weights
from methods.training import distributed, loop
from tests.support import make_method

SETTINGS = {"base": "kb_align", "curriculum_share": 1, "epochs": 1, "critical_epochs": 1}
SETTINGS |= {"batch_size": 4, "min_count": 1, "max_length": 8, "image_size": 32, "width": 16}
SETTINGS |= {"reward": "rouge_l", "select": "last"}


def train(folder, stops):
    def interrupt(work, done, total):
        if stops and (work, done) == stops[0]:
            del stops[0]
            raise KeyboardInterrupt

    pixels = np.random.default_rng(0).integers(256, size=(11, 32, 32), dtype=np.uint8)
    studies, ids = Studies(pixels, np.c_[:11]), list(map(str, range(11)))
    reports = [f"{['small', 'large', 'no'][n % 3]} pleural effusion ." for n in range(11)]
    labels = np.eye(11, 14, dtype=bool)
    task = Task(studies, ids, ids, reports, reports, labels, studies, lambda _: {}, 0, folder, len)
    for _ in range(len(stops) + 1):
        method = make_method("cmcl", runtime=Runtime(progress=interrupt), **SETTINGS)
        with suppress(KeyboardInterrupt):
            method.train(task)
    assert not stops
    save_weights(Path(f"{folder}-{distributed.rank()}.safetensors"), method.network)


if __name__ == "__main__":
    loop.CHECKPOINT_SECONDS = 0
    with distributed.process_group("gloo"):
        train(Path(sys.argv[1], "whole"), [])
        train(Path(sys.argv[1], "broken"), [("training", 2), ("self-critical training", 2)])
