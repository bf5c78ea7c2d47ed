"""What a user is told before any run starts: the data, the device, and what would spoil a score."""

from collections.abc import Sequence
from dataclasses import replace

from bench.datasets import audit
from bench.launch.options import Setup
from bench.progress import say, warn
from bench.runs import machine
from bench.runs.cross_validation import CrossValidation
from bench.runs.experiment import Job
from bench.runs.folds import ALL, Pooled
from bench.runs.runner import Runner

_OVERLAPS_SHOWN = 3


def announce(setup: Setup, jobs: Sequence[Job]) -> None:
    runner, hardware = setup.runner, machine.hardware(setup.runner.runtime.device)
    dataset = runner.dataset
    for line in _fold_facts(dataset) if isinstance(dataset, Pooled) else audit.facts(dataset):
        say(line)
    place = (
        "on Slurm" if setup.options.slurm else f"{hardware['precision']} on {hardware['device']}"
    )
    say(f"preset {setup.preset} ({setup.reason}), {place}")
    if runner.runtime.device.startswith("cuda") and hardware["precision"] != "bf16":
        say("note: this card has no bf16, so it computes in fp32")
    for name, reason in runner.test.unavailable().items():
        if (column := runner.test.outputs[name]).headline:
            warn(f"{column.title} will be missing, since {reason}; run again later to fill it in")
    for line in _leaks(runner, any("pixels" in experiment.inputs for experiment, _ in jobs)):
        warn(line)


def _fold_facts(dataset: Pooled) -> list[str]:
    every, first = dataset.splits[ALL], dataset.folds[0]
    title = f"dataset {dataset.name}{' (synthetic)' if dataset.synthetic else ''}"
    how = "by patient" if every.patients else "by study, since not every patient is named"
    sizes = " / ".join(f"{len(split.ids):,}" for split in first.splits.values())
    return [
        f"{title}: {len(every.ids):,} studies in {len(dataset.folds)} folds, {how}",
        f"each fold has about {sizes} studies for training / validation / test",
        "note: the folds contain the test split, so do not choose settings by their scores",
    ]


def _leaks(runner: Runner | CrossValidation, reads_pixels: bool) -> list[str]:
    if isinstance(runner, Runner):
        return audit.leaks(runner.dataset, runner.studies if reads_pixels else None)
    folds = {f"fold {number}": each for number, each in enumerate(runner.runners, 1)}
    tests = replace(runner.dataset, splits={k: v.dataset.split("test") for k, v in folds.items()})
    images = {k: v.studies["test"] for k, v in folds.items()} if reads_pixels else None
    lines = audit.leaks(tests, images)
    if len(lines) > _OVERLAPS_SHOWN:
        more = len(lines) - _OVERLAPS_SHOWN
        return [*lines[:_OVERLAPS_SHOWN], f"{more} more such overlaps between folds"]
    return lines
