"""What `run`, `ablate` and `sweep` are told beside the methods, and what the user is told back
before any run starts: the data, the device, and what would spoil a score."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.datasets import Dataset, DatasetReader, audit, load_dataset
from bench.launch import torchrun
from bench.runs import machine
from bench.runs.data import TrainingData
from bench.runs.experiment import Experiment, configure
from bench.runs.folds import ALL, Pooled, check_count, divided
from bench.runs.job import Job, Workspace, make_job
from bench.runs.results import ScoringOptions
from methods.interface import PRESETS, Runtime
from methods.registry import Entry, find
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, unknown
from metrics.clinical.errors import FINDING_SCORE

_log = logging.getLogger(__name__)

DatasetSpec = str | type[DatasetReader] | Dataset | None
_OVERLAPS_SHOWN = 3


@dataclass(frozen=True)
class Setup:
    workspace: Workspace
    dataset: DatasetSpec
    """As it was given, since a worker must find it by name."""
    preset: str
    reason: str
    """Why that preset."""
    device: str | None
    """As it was given."""
    devices: list[str]
    slurm: Mapping[str, Any] | None

    def experiment(self, entry: Entry, changes: Mapping[str, Any]) -> Experiment:
        return configure(entry, self.preset, self.workspace.dataset.name, changes)

    @property
    def has_workers(self) -> bool:
        """Whether workers were asked for. This process then keeps off the GPUs."""
        return bool(self.slurm) or len(self.devices) > 1


def set_up(
    dataset: DatasetSpec = None,
    data: str | Path | None = None,
    preset: str | None = None,
    device: str | None = None,
    out: str | Path = "runs",
    slurm: Mapping[str, Any] | None = None,
    tensorboard: bool = False,
    folds: int | None = None,
    unsplit_is_test: bool = False,
    **scoring: Any,
) -> Setup:
    """The arguments are `bench.run`'s, and `unsplit_is_test` is as for `load_dataset`."""
    options = ScoringOptions(**scoring)
    if preset is not None and preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if slurm and preset is None:
        raise InputError("--slurm needs --preset: the default depends on the node that a job gets")
    if slurm and device not in (None, "cpu", "cuda"):
        raise InputError("with --slurm each job uses its own node's GPU; --device is cuda or cpu")
    if folds is not None:
        check_count(folds)
    if tensorboard and find_spec("tensorboard") is None:
        raise InputError("--tensorboard needs the tensorboard extra: pip install tensorboard")
    devices = machine.name_devices("cpu" if slurm else device)
    if torchrun.launched() and (slurm or len(devices) > 1):
        raise InputError("torchrun shares one run; --slurm and a list of devices share out many")
    own = torchrun.own_device(devices[0])
    if len(devices) == 1:
        machine.open_device(own)
    if isinstance(dataset, Dataset):
        loaded = dataset
    else:
        loaded = load_dataset(dataset, data, unsplit_is_test=unsplit_is_test and folds is None)
    if preset is not None:
        reason = "as asked"
    elif loaded.synthetic:
        preset, reason = "tiny", "the default on phantom"
    elif own.startswith("cuda"):
        preset, reason = "paper", "the default with a GPU"
    else:
        preset, reason = "compact", "the default without a GPU"
    if folds is not None:
        loaded.split("train")  # which says why, if there is none
    runtime = (
        Runtime(own, cache_folder()) if torchrun.is_follower() else machine.talking_runtime(own)
    )
    training = TrainingData(divided(loaded, folds), None if data is None else Path(data), runtime)
    workspace = Workspace(training, Path(out).expanduser(), options, tensorboard)
    return Setup(workspace, dataset, preset, reason, device, devices, slurm)


def none_trains(
    entries: Sequence[Entry], changes: Mapping[str, Mapping[str, Any]], preset: str | None
) -> bool:
    """Before the data is read. Only then is data without a split tested whole: beside a method that
    trains, all are tested on the same held-out studies."""
    for entry in entries:
        for name in [preset] if preset in PRESETS else ["compact", "paper"]:
            with suppress(InputError):  # which is raised when the run is planned
                if not configure(entry, name, "custom", changes[entry.name]).trains:
                    continue
            return False
    return True


def plan_run(
    setup: Setup,
    entries: Sequence[Entry],
    changes: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int],
    split: str,
    constant: bool,
) -> list[Job]:
    """Each method with each seed, and then the constant reports, which need one seed."""
    experiments = [setup.experiment(entry, changes[entry.name]) for entry in entries]
    workspace, lean = setup.workspace, not any(each.trains for each in experiments)
    workspace.dataset.split(split)  # which says why, if there is none
    jobs = [make_job(workspace, each, seed, split) for seed in seeds for each in experiments]
    if constant and set(changes) != {"constant"}:
        scored = [name for name in (FINDING_SCORE, "cider") if name in workspace.test.outputs]
        constants = [{"select": name} for name in ("findings", *scored)]
        if not workspace.dataset.truth:  # text needs reports
            constants.append({})
        for own in constants:
            if not any(
                each.entry.name == "constant" and each.overrides.get("select") == own.get("select")
                for each in experiments
            ):
                baseline = setup.experiment(find("constant"), own)
                jobs.append(make_job(workspace, baseline, 0, split, lean))
    return jobs


def last_split(stop_at: str, folds: object = None) -> str:
    """The split that `--stop-at` names."""
    if stop_at not in ("validation", "val", "test"):
        raise unknown("stage for --stop-at", str(stop_at), ("validation", "test"))
    if stop_at == "test":
        return "test"
    refuse_folds(folds, "--stop-at validation")
    return "val"


def refuse_folds(folds: object, what: str) -> None:
    if folds is not None:
        raise InputError(
            f"--folds cannot go with {what}: the folds contain the test split, so they must not "
            "choose settings. Choose without --folds, and then cross-validate your choice"
        )


def announce(setup: Setup, jobs: Sequence[Job]) -> None:
    workspace, dataset = setup.workspace, setup.workspace.dataset
    scorer, device = workspace.test, workspace.data.runtime.device
    for line in _fold_facts(dataset) if isinstance(dataset, Pooled) else audit.facts(dataset):
        _log.info(line)
    if setup.has_workers:
        place = "on Slurm" if setup.slurm else f"on {', '.join(setup.devices)}"
    else:
        used = {job.experiment.entry.cls.precision(job.experiment.config, device) for job in jobs}
        precisions = " and ".join(sorted(filter(None, used)))
        place = f"{precisions} on {machine.hardware(device)['device']}".strip()
    _log.info(f"preset {setup.preset} ({setup.reason}), {place}")
    for name, reason in scorer.unavailable().items():
        if (column := scorer.outputs[name]).headline:
            _log.warning(
                f"{column.title} will be missing, since {reason}; run again later to fill it in"
            )
    reads_pixels = any("pixels" in job.experiment.inputs and not job.lean for job in jobs)
    for line in _leaks(workspace, reads_pixels):
        _log.warning(line)
    for job in {job.experiment.label: job for job in jobs if job.experiment.start}.values():
        for split, name in (("val", "validation"), ("test", "test")):
            if seen := sum(own.seen_before(split) for own in job.folds or [job]):
                _log.warning(
                    f"{job.experiment.label} starts from a model that was trained on images of "
                    f"{seen:,} of these {name} studies, so its scores on them will be too high"
                )
    if dataset.drawn_split and (fixed := [job for job in jobs if not job.experiment.trains]):
        _log.info(
            f"note: {fixed[0].experiment.entry.name} does not train, but is given the same split; "
            "a plain `run` of such methods alone tests them on every study"
        )
    for name in {job.experiment.label: job for job in jobs if job.labeler != "builtin"}:
        _log.info(
            f"note: {name} was begun in {workspace.out} on the labels of builtin:chexpert, and "
            "carries on with them; in another --out it trains on the default labeler's"
        )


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


def _leaks(workspace: Workspace, reads_pixels: bool) -> list[str]:
    if not workspace.folds:
        return audit.leaks(workspace.dataset, workspace.data.studies if reads_pixels else None)
    folds = {f"fold {number}": each.data for number, each in enumerate(workspace.folds, 1)}
    tests = replace(
        workspace.dataset, splits={k: v.dataset.split("test") for k, v in folds.items()}
    )
    images = {k: v.studies["test"] for k, v in folds.items()} if reads_pixels else None
    lines = audit.leaks(tests, images)
    if len(lines) > _OVERLAPS_SHOWN:
        more = len(lines) - _OVERLAPS_SHOWN
        return [*lines[:_OVERLAPS_SHOWN], f"{more} more such overlaps between folds"]
    return lines
