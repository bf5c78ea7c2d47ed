"""What `run` and `ablate` are told, beside the methods, and the `Runner` that follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.datasets import Dataset, DatasetReader, load_dataset
from bench.launch import torchrun
from bench.progress import Progress, say
from bench.runs import machine, tensorboard
from bench.runs.cross_validation import CrossValidation, FoldRunner
from bench.runs.folds import check_count, divide
from bench.runs.runner import Runner
from bench.runs.score import ScoringOptions
from methods.interface import PRESETS, Runtime
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, unknown


@dataclass(frozen=True, kw_only=True)
class Options:
    dataset: str | type[DatasetReader] | Dataset | None = None
    data: Path | None = None
    preset: str | None = None
    device: str | None = None
    out: Path = Path("runs")
    slurm: Mapping[str, Any] | None = None
    tensorboard: bool = False
    folds: int | None = None
    fold: int | None = None
    """Only in a worker, which runs this one of the folds."""
    scoring: ScoringOptions = field(default_factory=ScoringOptions)


@dataclass(frozen=True)
class Setup:
    options: Options
    runner: Runner | CrossValidation
    preset: str
    reason: str
    """Why that preset."""
    devices: list[str]

    @property
    def is_side_by_side(self) -> bool:
        return bool(self.options.slurm) or len(self.devices) > 1


def make_options(data: str | Path | None = None, out: str | Path = "runs", **more: Any) -> Options:
    scoring = {key: more.pop(key) for key in vars(ScoringOptions()) if key in more}
    path = None if data is None else Path(data)
    return Options(data=path, out=Path(out).expanduser(), scoring=ScoringOptions(**scoring), **more)


def stops_at_validation(stop_at: str) -> bool:
    if stop_at not in ("validation", "val", "test"):
        raise unknown("stage for --stop-at", str(stop_at), ("validation", "test"))
    return stop_at != "test"


def refuse_folds(folds: object, what: str) -> None:
    if folds is not None:
        raise InputError(
            f"--folds cannot go with {what}: the folds contain the test split, so they must not "
            "choose settings. Choose without --folds, and then cross-validate your choice"
        )


def set_up(options: Options) -> Setup:
    preset, slurm = options.preset, options.slurm
    if preset is not None and preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if slurm and preset is None:
        raise InputError("--slurm needs --preset: the default depends on the node that a job gets")
    if slurm and options.device:
        raise InputError("with --slurm each job uses its own node's GPU; leave --device out")
    if options.folds is not None:
        check_count(options.folds)
    if options.tensorboard:
        tensorboard.require()
    devices = machine.choose_devices("cpu" if slurm else options.device)
    if torchrun.launched() and (slurm or len(devices) > 1):
        raise InputError("torchrun shares one run; --slurm and a list of devices share out many")
    dataset, device = options.dataset, torchrun.own_device(devices[0])
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(dataset, options.data)
    if preset is not None:
        reason = "as asked"
    elif dataset.synthetic:
        preset, reason = "tiny", "the default on phantom"
    elif device.startswith("cuda"):
        preset, reason = "paper", "the default with a GPU"
    else:
        preset, reason = "lite", "the default without a GPU"
    runtime = Runtime(device, cache_folder()) if torchrun.is_follower() else talking_runtime(device)
    return Setup(options, _runner(dataset, options, runtime), preset, reason, devices)


def _runner(dataset: Dataset, options: Options, runtime: Runtime) -> Runner | CrossValidation:
    places, charts = (options.data, options.out, runtime), options.tensorboard
    if options.folds is None:
        return Runner(dataset, *places, options.scoring, charts)
    pooled = divide(dataset, options.folds)
    if options.fold is None:
        return CrossValidation(pooled, *places, options.scoring, charts)
    return FoldRunner(pooled.folds[options.fold - 1], *places, charts)


def talking_runtime(device: str) -> Runtime:
    def pass_on(message: str) -> None:
        say(message if message.startswith("warning: ") else f"  {message}")

    return Runtime(device, cache_folder(), pass_on, Progress())
