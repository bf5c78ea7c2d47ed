"""Which hub models a config names, and which revision of each is on this machine."""

import os
from contextlib import suppress
from pathlib import Path

from metrics.base.settings import Config

_FILES = ("model.safetensors", "pytorch_model.bin", "config.json")
"""A download leaves at least one of these. timm fetches no config.json."""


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
    found = {name: cached_revision(name) for name in hub_names(config).values()}
    return {name: revision for name, revision in found.items() if revision}


def cached_revision(name: str) -> str | None:
    """The commit of a hub model in the local Hugging Face cache, or None."""
    from huggingface_hub import try_to_load_from_cache

    # A malformed name or an unreadable cache is for loading to report.
    with suppress(OSError, RuntimeError, ValueError):
        for file in _FILES:
            if isinstance(path := try_to_load_from_cache(_repository(name), file), str):
                return Path(path).parent.name
    return None


def _repository(name: str) -> str:
    if name.startswith("timm/") and "." not in name:  # timm then picks the default weights
        import timm

        found = timm.models.get_pretrained_cfg(name.removeprefix("timm/"))
        return getattr(found, "hf_hub_id", None) or name
    return name
