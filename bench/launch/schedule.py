"""Many runs on one dataset: checked first, then run, whatever happens to the others."""

import errno
import gc
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import typer

from bench.datasets import audit, load_dataset
from bench.datasets.image_cache import cache_folder
from bench.launch import grid, torchrun
from bench.progress import Progress, say
from bench.runs import machine
from bench.runs.experiment import Experiment, Job
from bench.runs.folder import RunFolder
from bench.runs.runner import Runner
from leaderboards.record import Record
from methods.interface import PRESETS, Runtime
from metrics.base.errors import InputError, one_line, unknown
from metrics.base.settings import parse_pairs
from metrics.base.storage import write_text
from metrics.text import java


@dataclass(frozen=True)
class Setup:
    runner: Runner
    preset: str
    reason: str
    devices: list[str]
    slurm: dict[str, str] | None
    arguments: list[str]
    """Those that another process needs to find the same data and folder."""


def set_up(
    dataset: str | None,
    data: Path | None,
    preset: str | None,
    device: str | None,
    out: Path,
    slurm: Sequence[str] | None = None,
) -> Setup:
    if preset is not None and preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    if slurm and preset is None:
        raise InputError("--slurm needs --preset: the default depends on the node that a job gets")
    if slurm and device:
        raise InputError("with --slurm each job uses its own node's GPU; leave --device out")
    parameters = parse_pairs(slurm, "--slurm") if slurm else None
    devices = machine.choose_devices("cpu" if slurm else device)
    if torchrun.launched() and (slurm or len(devices) > 1):
        raise InputError("torchrun shares one run; --slurm and a list of devices share out many")
    loaded, device = load_dataset(dataset, data), torchrun.own_device(devices[0])
    if preset is not None:
        reason = "as asked"
    elif loaded.synthetic:
        preset, reason = "tiny", "the default on phantom"
    elif device.startswith("cuda"):
        preset, reason = "paper", "the default with a GPU"
    else:
        preset, reason = "lite", "the default without a GPU"
    runtime = Runtime(device, cache_folder())
    if not torchrun.is_follower():
        runtime = Runtime(device, cache_folder(), lambda message: say(f"  {message}"), Progress())
    given = {"dataset": dataset, "data": data, "preset": preset, "out": out}
    arguments = [f"--{key}={value}" for key, value in given.items() if value is not None]
    return Setup(Runner(loaded, data, out, runtime), preset, reason, devices, parameters, arguments)


def run_all(setup: Setup, jobs: Sequence[Job]) -> list[Record | None]:
    """Each job's record, or None where it failed. Equal jobs run once."""
    runner = setup.runner
    with torchrun.joined(runner.runtime.device):
        if not torchrun.is_follower():
            _announce(setup)
            _check(runner, jobs)
        unique = {runner.folder(*job).path: job for job in jobs}
        if torchrun.is_follower():
            torchrun.follow(runner, unique)
        else:
            try:
                results = _run(setup, unique)
            except KeyboardInterrupt:
                say("interrupted; repeat the command to continue from where it stopped")
                raise
    if torchrun.is_follower():
        raise typer.Exit(0)
    return [results[runner.folder(*job).path] for job in jobs]


def exit_if_any_failed(records: Sequence[Record | None]) -> None:
    if failed := records.count(None):
        say(f"error: {failed} of {len(records)} runs failed")
        raise typer.Exit(1)


def _run(setup: Setup, jobs: Mapping[Path, Job]) -> dict[Path, Record | None]:
    runner, results, commands = setup.runner, {}, []
    for number, (path, (experiment, seed)) in enumerate(jobs.items(), 1):
        title = f"[{number}/{len(jobs)}] {experiment.label}, seed {seed}"
        results[path] = runner.finished(experiment, seed)
        if results[path]:
            say(f"{title}: already finished, skipping")
        elif setup.slurm or len(setup.devices) > 1:
            arguments = ["run", f"--methods={experiment.entry.spec}", f"--seeds={seed}"]
            arguments += [f"--set={key}={value}" for key, value in experiment.overrides.items()]
            log = runner.out / "logs" / f"{path.name}.log"
            arguments += [*setup.arguments, "--no-constant"]
            commands.append(grid.Command(title, arguments, log, RunFolder(path).result))
        else:
            say(f"{title}: {path}")
            results[path] = _attempt(runner, experiment, seed)
            gc.collect()  # a model in a reference cycle would keep its memory through the next run
    if not commands:
        return results
    if setup.slurm:
        grid.run_on_slurm(commands, setup.slurm, runner.out / "logs")
    else:
        grid.run_locally(commands, setup.devices)
    return {path: runner.folder(*job).record() for path, job in jobs.items()}


def _announce(setup: Setup) -> None:
    runner, hardware = setup.runner, machine.hardware(setup.runner.runtime.device)
    for line in audit.facts(runner.dataset):
        say(line)
    place = f"{hardware['precision']} on {hardware['device']}"
    say(f"preset {setup.preset} ({setup.reason}), {'on Slurm' if setup.slurm else place}")
    if runner.runtime.device.startswith("cuda") and hardware["precision"] != "bf16":
        say("note: this card has no bf16, so it computes in fp32")
    if reason := java.unavailable():
        say(f"warning: METEOR will be missing, since {reason}; run again later to fill it in")
    for line in audit.leaks(runner.dataset, runner.studies):
        say(f"warning: {line}")


def _check(runner: Runner, jobs: Sequence[Job]) -> None:
    """Stop now for what would stop a later run, such as weights that cannot be had."""
    runner.out.mkdir(parents=True, exist_ok=True)
    waiting = {runner.key(job[0]): job[0] for job in jobs if not runner.finished(*job)}
    for experiment in waiting.values():
        try:
            experiment.entry.cls(experiment.config, runner.runtime).check()
        except InputError as error:
            raise InputError(f"{experiment.entry.name}: {error}") from error
        except Exception as error:  # a plug-in's bug, which is no reason to stop the others
            say(f"warning: {experiment.label} failed its check: {one_line(error)}")


def _attempt(runner: Runner, experiment: Experiment, seed: int) -> Record | None:
    try:
        record = runner.run(experiment, seed)
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError):
            reason = str(error)
        elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            reason = "the disk is full; free some space and repeat the command to resume"
        elif type(error).__name__ == "OutOfMemoryError":
            reason = "out of GPU memory; try a smaller --set batch_size=…, or --preset lite"
        else:
            file = runner.folder(experiment, seed).error
            with suppress(OSError):
                write_text(file, traceback.format_exc())
            reason = f"{type(error).__name__}: {one_line(error)} (traceback in {file})"
        say(f"error: {experiment.label}, seed {seed} failed: {reason}")
        if torchrun.launched():  # the other ranks may be anywhere in the run that failed
            raise typer.Exit(1) from error
        return None
    if reason := record.metrics["meteor"].get("reason", ""):
        say(f"  METEOR is missing: {reason}")
    return record
