"""Run under torchrun: writes what this rank computes for one step of each case."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from safetensors.torch import save_file

from methods import Runtime, Studies, Task
from methods.training import distributed
from methods.training.loop import Trainer
from tests.support import make_method

# Method, batch size and batches in a step. Two studies are one for each rank; three do not divide.
CASES = [("dcl", 2, 1), ("dcl", 3, 1), ("dcl", 2, 2), ("kb_align", 2, 1), ("kb_align", 4, 1)]


def likest_other(logits, partners):
    """In place of a random draw, whose numbers differ between one process and two."""
    return logits.detach().scatter(1, partners[:, None], -torch.inf).argmax(1)


def one_step(name, size, accumulate):
    """The step's losses and gradients, and the buffers after it."""
    count, random = size * accumulate, np.random.default_rng(0)
    studies = Studies(random.integers(256, size=(count, 32, 32), dtype=np.uint8), np.c_[:count])
    # DCL's differ in length, so that the ranks' batches differ in width.
    reports = [
        f"{word} effusion in the left lung ." + (" it is new ." * n if name == "dcl" else "")
        for n, word in enumerate(["large", "small", "mild", "moderate"][:count])
    ]
    ids, labels = list(map(str, range(count))), np.eye(count, 14, dtype=bool)
    task = Task(studies, ids, ids, reports, reports, labels, studies, dict, 0, Path(), print)
    settings = {"batch_size": size, "accumulate": accumulate, "min_count": 1, "clip": 0}
    method = make_method(name, freeze_encoder=True, image_size=32, **settings)
    data, found = method.set_up(task), {}
    network = method.network
    if name == "dcl":  # the generation loss is a mean over each rank's own tokens
        network.generation_loss = lambda memory, batch: 0 * memory.sum()
    trainer = Trainer(network, method.config, data, dict, task, Runtime())

    def keep_gradients(*_):
        found.update(
            {k: p.grad.clone() for k, p in network.named_parameters() if p.grad is not None}
        )

    trainer.step.optimizer.register_step_pre_hook(keep_gradients)
    with mock.patch("methods.models.dcl.network.draw_negatives", likest_other):
        losses = trainer.step(trainer._parts(np.arange(count)), 0)
    found |= {f"loss/{key}": value.clone() for key, value in losses.items()}
    found |= {f"buffer/{key}": value for key, value in network.named_buffers()}
    return {key: value.contiguous() for key, value in found.items()}


if __name__ == "__main__":
    with distributed.process_group("gloo"):
        for number, case in enumerate(CASES):
            save_file(one_step(*case), Path(sys.argv[1], f"{number}-{distributed.rank()}"))
