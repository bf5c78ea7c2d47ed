"""All of the doctor's checks, in order."""

import gc
from collections.abc import Iterator, Sequence

from bench.doctor import system
from bench.doctor.check import Check
from bench.doctor.trial import check_step
from bench.doctor.weights import check_weights, offline
from bench.runs.experiment import Experiment, assign_settings, configure, find_methods
from metrics.base.settings import parse_pairs

_DATASET = "iu_xray"


def examine(
    methods: str, preset: str | None, device: str | None, settings: Sequence[str], fetch: bool
) -> Iterator[Check]:
    """Check what `run` on IU-Xray would use with these options, yielding each outcome when known.

    Nothing is downloaded unless `fetch`. A mistake in an option raises `InputError` at once.
    """
    entries = find_methods(methods)
    changes = assign_settings(entries, parse_pairs(settings, "--set"))
    device, device_check = system.check_device(device)
    if preset is None:
        wants_gpu = device.startswith("cuda") or device_check.status == "failed"
        preset = "paper" if wants_gpu else "lite"
    experiments = [configure(entry, preset, _DATASET, changes[entry.name]) for entry in entries]
    yield device_check
    yield system.check_precision(device)
    yield system.check_cache()
    yield system.check_meteor()
    for experiment in experiments:
        weights = check_weights(experiment, fetch)
        yield weights
        with offline():
            step = _try_a_step(experiment, device, has_weights=weights.status == "ok")
        yield step
        gc.collect()  # a model in a reference cycle would keep its memory through the next step
    yield from system.check_extras()


def _try_a_step(experiment: Experiment, device: str, has_weights: bool) -> Check:
    if not has_weights:
        reason = f"the weights of preset {experiment.preset} do not load"
    elif device == "cpu" and experiment.preset == "paper":
        reason = "preset paper is too heavy for a login node's CPU"
    else:
        return check_step(experiment, device)
    return check_step(configure(experiment.entry, "tiny", _DATASET, {}), device, reason)
