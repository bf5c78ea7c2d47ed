"""Probing a stored run."""

from pathlib import Path

from bench.datasets import load_dataset
from bench.datasets.inputs import given
from bench.launch.options import talking_runtime
from bench.probe import Probe, probe
from bench.runs import machine
from bench.runs.folder import RunFolder
from bench.runs.folds import divided
from bench.runs.predict import load_method
from metrics.base.errors import InputError
from metrics.core.signature import fingerprint


def probe_run(
    run: Path, dataset: str | None, data: Path | None, method: str | None, device: str | None
) -> Probe:
    """`dataset` and `data` find the run's own data, if it is a plug-in or has moved."""
    folder = RunFolder(run)
    config, record = folder.read_config(), folder.record()
    if dataset:
        loaded = divided(load_dataset(dataset, data or config.data), config.folds, config.fold)
    else:
        loaded = config.load(data)
    if record and fingerprint(loaded.split("test").ids) != record.split_fingerprint:
        raise InputError(f"{run} was trained on other data than this; `evaluate` tests it on that")
    runtime = talking_runtime(machine.choose_device(device))
    studies = given(loaded, "val", config.inputs, runtime, config.image_version)
    return probe(load_method(folder, method, runtime), loaded, studies)
