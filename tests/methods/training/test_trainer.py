"""The trainer on a regression with a frozen backbone, which has no decoder and writes no report."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from methods import Runtime
from methods.training import loop
from methods.training.config import TrainingConfig
from methods.training.loop import Trainer, shuffled_steps
from methods.training.step import Step, make_optimizer
from metrics import InputError
from tests.support import make_method

CONFIG = TrainingConfig(epochs=3, batch_size=8, learning_rate=0.05, optimizer="adamw", clip=0)


class Regression(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.backbone = nn.Linear(4, 64).requires_grad_(False)
        self.head = nn.Linear(64, 64)
        self.tied = self.head
        self.average = nn.Parameter(torch.zeros(64), requires_grad=False)
        self.register_buffer("batches", torch.zeros(()))

    def forward(self, x):
        self.batches += 1
        self.average.data = self.average.lerp(self.head.bias.detach(), 0.1)
        return {"loss": (self.head(self.backbone(x)).mean(1) - x.sum(1)).square().mean()}


class Points:
    def __init__(self, config):
        self.config = config
        self.x = torch.randn(21, 4, generator=torch.Generator().manual_seed(0))

    def __len__(self):
        return len(self.x)

    def epoch(self, seed, number):
        return shuffled_steps(np.ones(len(self), int), self.config, seed, number)

    def load(self, rows):
        return self.x[rows.own]


def train(task, module=None, stop_at=None, scores=None, **changes):
    def progress(name, done, total):
        if done == stop_at:
            raise KeyboardInterrupt

    def validate():
        return {"bleu_4": scores.pop(0) if scores else 0.0}

    module, config = module or Regression(), replace(CONFIG, **changes)
    runtime, moving = Runtime(progress=progress), [module.average]
    at = Trainer(module, config, Points(config), validate, task, runtime, also_changed=moving).run()
    return module, at


def interrupted(task):
    with pytest.raises(KeyboardInterrupt):
        train(task, stop_at=4)
    return task


def test_it_trains_a_plain_module_and_saves_only_what_changes(task):
    _, at = train(task)
    assert at.history[-1]["loss"] < at.history[0]["loss"] / 2
    changing = {"head.weight", "head.bias", "average", "batches"}
    assert set(load_file(task.scratch / "epoch-3.safetensors")) == changing
    last = load_file(task.scratch / "last.safetensors")
    assert {key.removeprefix("network/") for key in last if "network/" in key} == changing


def test_it_resumes_exactly_and_returns_to_the_best_epoch(fresh_task):
    resumed, _ = train(interrupted(fresh_task("broken")), scores=[1.0, 0.5])
    two_epochs, _ = train(fresh_task("whole"), epochs=2)
    torch.testing.assert_close(resumed.state_dict(), two_epochs.state_dict(), rtol=0, atol=0)


def test_another_backbone_is_not_resumed_with(task):
    with pytest.raises(InputError, match="other frozen weights"):
        train(interrupted(task), Regression(seed=1))


def test_a_weight_that_changes_undeclared_is_not_silently_lost(task):
    trainer = Trainer(Regression(), CONFIG, Points(CONFIG), lambda: {"bleu_4": 0}, task, Runtime())
    with pytest.raises(RuntimeError, match="also_changed"):
        trainer.run()


@pytest.mark.parametrize("file", ["last.safetensors", "epoch-1.safetensors"])
@pytest.mark.parametrize("damage", ["first half", "second half", "one bit", "cut short"])
def test_a_damaged_file_is_named_before_any_step(task, file, damage):
    path = interrupted(task).scratch / file
    content = path.read_bytes()
    half = len(content) // 2
    damaged = {
        "first half": bytes(half) + content[half:],
        "second half": content[:-half] + bytes(half),
        "one bit": content[:-1] + bytes([content[-1] ^ 1]),
        "cut short": content[:half],
    }
    path.write_bytes(damaged[damage])
    with pytest.raises(InputError, match=f"{file}; delete its folder"):
        train(task, stop_at=3)


def test_a_changed_position_or_a_lost_best_epoch_is_named(fresh_task):
    task = interrupted(fresh_task("changed"))
    path = task.scratch / "last.safetensors"
    path.write_bytes(path.read_bytes().replace(b'step\\": 3', b'step\\": 2'))
    with pytest.raises(InputError, match="checksum"):
        train(task)
    task = interrupted(fresh_task("lost"))
    (task.scratch / "epoch-1.safetensors").unlink()
    with pytest.raises(InputError, match="epoch-1"):
        train(task)


def test_accumulating_equals_the_large_batch(fresh_task):
    """21 points leave a last step of 5, in batches of 2, 2 and 1."""
    large, large_at = train(fresh_task("large"))
    parts, parts_at = train(fresh_task("parts"), batch_size=2, accumulate=4)
    assert (large.batches, parts.batches) == (9, 33)
    torch.testing.assert_close(parts.head.state_dict(), large.head.state_dict(), atol=1e-4, rtol=0)
    assert parts_at.history == [pytest.approx(entry, rel=1e-4) for entry in large_at.history]


@pytest.mark.parametrize("bucket", [1, 2])
def test_accumulating_equals_the_large_batch_for_reports_of_unequal_length(fresh_task, bucket):
    def step_losses(name, **changes):
        found = []
        method = make_method("kb_base", freeze_encoder=True, bucket=bucket, epochs=1, **changes)
        method._validate = lambda images, references: ([], None)
        task = fresh_task(name, log_step=lambda step, values: found.append(values["loss"]))
        method.train(replace(task, score=lambda reports: {"cider": 0}))
        return found

    expected = step_losses("large", batch_size=12, warmup_steps=0)
    found = step_losses("parts", batch_size=3, accumulate=4, warmup_steps=0)
    assert found == pytest.approx(expected, rel=1e-5)


def test_the_gradients_norm_is_clipped():
    def gradient(limit):
        module, found = Regression(), []
        step = Step(module, replace(CONFIG, clip_norm=limit), Runtime(), 0, 1)
        step.optimizer.register_step_pre_hook(
            lambda *_: found.extend(p.grad.flatten().clone() for p in module.head.parameters())
        )
        step([(lambda: Points(CONFIG).x, 1.0)], 0)
        return torch.cat(found)

    free = gradient(0)
    assert free.norm() > 0.2
    torch.testing.assert_close(gradient(0.1), 0.1 * free / free.norm())


def test_the_added_settings_leave_a_runs_identity_alone_at_their_defaults():
    assert not {"accumulate", "clip_norm"} & CONFIG.identity().keys()
    assert replace(CONFIG, accumulate=2).identity()["accumulate"] == 2


def test_every_step_is_logged_in_groups(task, monkeypatch):
    monkeypatch.setattr(loop, "GROUP", 2)
    module, logged = Regression(), []
    task = replace(task, log_step=lambda *entry: logged.append((*entry, int(module.batches))))
    _, at = train(task, module, epochs=2, warmup_steps=5)
    steps, values, logged_after = zip(*logged, strict=True)
    assert steps == (1, 2, 3, 4, 5, 6)
    assert logged_after == (2, 2, 3, 5, 5, 6)
    assert [v["learning_rate"] for v in values] == pytest.approx(
        [0.01, 0.02, 0.03, 0.04, 0.05, 0.05]
    )
    assert np.mean([v["loss"] for v in values[3:]]) == pytest.approx(at.history[1]["loss"])


def test_a_device_without_fused_kernels_gets_none_asked_of_it():
    """`meta` has neither fused nor foreach kernels, and stands in for Apple's GPUs."""
    assert make_optimizer(Regression(), CONFIG).defaults["fused"]
    module = Regression().to("meta")
    step = Step(module, replace(CONFIG, clip=1, clip_norm=1), Runtime(), 0, 1)
    step([(lambda: torch.zeros(2, 4, device="meta"), 1.0)], 0)
    assert step.optimizer.state[module.head.weight]["step"] == 1
