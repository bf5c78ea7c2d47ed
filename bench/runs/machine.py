"""The device to use, and what a result records of the machine."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from metrics.base.errors import InputError, one_line

_PACKAGES = ("cxr-report-bench", "numpy", "pycocoevalcap", "timm", "torch", "transformers")


def choose_device(name: str | None) -> str:
    import torch

    if name is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except Exception as error:  # the kind depends on the backend
        raise InputError(f"cannot use --device {name}: {one_line(error, 120)}") from error
    return "cpu" if torch.device(name).type == "cpu" else name


def choose_devices(text: str | None) -> list[str]:
    """One device, several divided by commas, or `all` GPUs."""
    import torch

    if text == "all":
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())] or ["cpu"]
    return (
        [choose_device(None)]
        if text is None
        else [choose_device(name.strip()) for name in text.split(",")]
    )


def usable_cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the node has."""
    import joblib

    return joblib.cpu_count()


def hardware(device: str) -> dict[str, Any]:
    import torch

    from methods.training import distributed
    from methods.training.device import has_bf16

    return {
        "device": torch.cuda.get_device_name(device) if device.startswith("cuda") else device,
        "precision": "bf16" if has_bf16(device) else "fp32",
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
