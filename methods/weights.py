"""Which hub models a config names, and which revision of each is on this machine."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from metrics.base.hub import cached_file
from metrics.base.settings import Config

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def hub_names(config: Config) -> dict[str, str]:
    """The settings that name a model on the hub, and not a folder or the built-in encoder."""
    return {
        key: name
        for key, name in config.weights().items()
        if name != "builtin" and not os.path.exists(name)  # noqa: PTH110 (any text)
    }


def revisions(config: Config) -> dict[str, str]:
    """The commit that each of `config`'s hub models resolves to, by the model's name.

    Only the local Hugging Face cache is read, so a model that is not there is left out.
    """
    files = (*_WEIGHTS, "config.json")  # timm may fetch no config, and a tokenizer no weights
    found = {name: _cached_file(name, files) for name in hub_names(config).values()}
    return {name: path.parent.name for name, path in found.items() if path}


def is_downloaded(name: str) -> bool:
    """Whether the local Hugging Face cache has a model's weights, and not only its config."""
    return _cached_file(name, _WEIGHTS) is not None


def _cached_file(name: str, files: Sequence[str]) -> Path | None:
    """The first of a model's `files` in the cache. Its folder is named by the commit."""
    # A malformed name or an unreadable cache is for loading to report.
    with suppress(OSError, RuntimeError, ValueError):
        for file in files:
            if path := cached_file(_repository(name), file):
                return path
    return None


def _repository(name: str) -> str:
    if name.startswith("timm/") and "." not in name:  # timm then picks the default weights
        import timm

        found = timm.models.get_pretrained_cfg(name.removeprefix("timm/"))
        return getattr(found, "hf_hub_id", None) or name
    return name
