"""The device to use, and what a result records of the machine."""

import logging
import os
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from methods.interface import Runtime
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, one_line
from metrics.base.progress import Progress

_log = logging.getLogger(__name__)

_PACKAGES = ("cxr-report-bench", "numpy", "pycocoevalcap", "timm", "torch", "transformers")
_SLURM_GPUS = ("SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS")


def name_devices(text: str | None) -> list[str]:
    """One device, several divided by commas, or `all` GPUs; by default a GPU if there is one.

    No GPU is opened, since a process then keeps memory on it, and may keep others off it.
    """
    import torch

    if text not in (None, "all"):
        return [_named(name.strip()) for name in str(text).split(",")]
    if torch.cuda.is_available():
        return [f"cuda:{i}" for i in range(torch.cuda.device_count())] if text else ["cuda"]
    # A job's first GPU has the number 0, so only a count of 0 means that there is none.
    if os.environ.get(_SLURM_GPUS[0], "0") != "0" or any(map(os.environ.get, _SLURM_GPUS[1:])):
        raise InputError(
            f"Slurm gave this job a GPU that torch {torch.__version__} cannot use; "
            "`python -m bench doctor` on that node says why, and --device cpu goes on without it"
        )
    return ["cpu"]


def _named(name: str) -> str:
    import torch

    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"cannot use --device {name}: {one_line(error, 120)}") from error
    if device.type == "cuda":
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        if (device.index or 0) >= count:
            raise InputError(f"cannot use --device {name}: torch sees {count} GPUs here")
    return "cpu" if device.type == "cpu" else name


def open_device(name: str) -> str:
    """Make it this process's device, and raise unless torch can compute on it."""
    import torch

    try:
        if name.startswith("cuda:"):
            torch.cuda.set_device(name)
        (torch.ones(1, device=name) + 1).item()
    except Exception as error:  # the kind depends on the backend
        if "no kernel image" in str(error):
            raise InputError(
                f"torch {torch.__version__} has no kernels for the card of {name}; a V100 or P100 "
                "needs torch's build for CUDA 12.6, and --device cpu goes on without the card"
            ) from error
        raise InputError(f"cannot use --device {name}: {one_line(error, 120)}") from error
    return name


def choose_device(name: str | None) -> str:
    """The one device of this process, opened."""
    if name == "all" or "," in (name or ""):
        raise InputError(f"this command takes one --device, not {name}")
    return open_device(name_devices(name)[0])


def talking_runtime(device: str) -> Runtime:
    """One with the cache, whose messages and progress are logged."""
    return Runtime(device, cache_folder(), lambda line: _log.info("  %s", line), Progress())


def usable_cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the node has."""
    import joblib

    return joblib.cpu_count()


def hardware(device: str) -> dict[str, Any]:
    import torch

    from methods.training import distributed

    return {
        "device": torch.cuda.get_device_name(device) if device.startswith("cuda") else device,
        "cores": usable_cores(),
        "threads": torch.get_num_threads(),
        "processes": distributed.count(),
        "machine": platform.machine(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
    }


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
