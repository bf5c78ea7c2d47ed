"""Pretrained models by hub name or folder. Missing weights are an error, never random.

What the Hugging Face cache holds is read from there without asking the hub for anything newer: a
compute node has no network, and would wait for each request to time out.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json
from metrics.base.hub import NO_CODE, cached_file, quiet_transformers, whole_model

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_TOKENIZERS = ("tokenizer.json", "vocab.txt")
_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]


@contextmanager
def loading(setting: str, name: str) -> Iterator[None]:
    """Turn any failure to get a model into one line that names the setting to change."""
    try:
        yield
    except Exception as error:  # hub clients, timm and transformers each raise their own kinds
        raise InputError(
            f"cannot load {name!r}: give another hub name or a folder with "
            f"--set {setting}=… ({one_line(error, 160)})"
        ) from error


def transformers_config(name: str) -> Any:
    with quiet_transformers() as library:
        return library.AutoConfig.from_pretrained(_snapshot(name) or name, **NO_CODE)


def transformers_tokenizer(name: str) -> Any:
    folder = _snapshot(name)
    is_cached = folder and any((folder / file).is_file() for file in _TOKENIZERS)
    with quiet_transformers() as library:
        return library.AutoTokenizer.from_pretrained(folder if is_cached else name, **NO_CODE)


def transformers_model(name: str, pretrained: bool) -> Any:
    """The bare model in fp32, without the pooler, which nothing here reads."""
    with quiet_transformers() as library:
        if pretrained:
            folder = _snapshot(name)
            source = folder if folder and _has_weights(folder) else name
            model = whole_model(library.AutoModel, source, unused="pooler")
        else:
            model = library.AutoModel.from_config(transformers_config(name), **NO_CODE)
    if getattr(model, "pooler", None) is not None and list(model.pooler.parameters()):
        model.pooler = None
    return model.float()


def multimodal_folder(name: str) -> Path:
    """The folder that `name` is, or that of a hub model with its processor and weights."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError

    folder = _snapshot(name)
    if folder and (Path(name).is_dir() or (_has_weights(folder) and _has_processor(folder))):
        return folder
    try:
        revision = folder.name if folder else None
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES))
        for pattern in ("model*.safetensors", "pytorch_model*.bin"):
            if not _has_weights(folder):
                snapshot_download(name, revision=folder.name, allow_patterns=pattern)
    except GatedRepoError as error:
        raise OSError("it is gated: accept its terms on the hub, and run hf auth login") from error
    return folder


def model_file(name: str, file: str) -> Path | None:
    """One file of a folder or hub model, downloaded if need be; None if the model has none."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    cached = try_to_load_from_cache(name, file)
    if cached is not None:  # the cache also remembers which files the hub does not have
        return Path(cached) if isinstance(cached, str) else None
    folder = _snapshot(name)
    try:
        return Path(hf_hub_download(name, file, revision=folder.name if folder else None))
    except RemoteEntryNotFoundError:
        return None
    except OSError as error:
        raise OSError(f"its {file} is not in the cache, and the hub did not give it") from error


def cached_weights(name: str) -> Path | None:
    """A hub model's single file of weights, if the cache has it."""
    return next(filter(None, (cached_file(name, file) for file in _WEIGHTS)), None)


def _snapshot(name: str) -> Path | None:
    """The folder that `name` is, or the one that the cache has for it, which may be incomplete."""
    if Path(name).is_dir():
        return Path(name)
    if Path(name).is_absolute() or name.startswith(".") or name.count("/") > 1:
        raise FileNotFoundError("there is no such folder")
    config = cached_file(name, "config.json")
    return config.parent if config else None


def _has_processor(folder: Path) -> bool:
    return any(folder.glob("*processor_config.json")) and any(folder.glob("tokenizer*"))


def _has_weights(folder: Path) -> bool:
    for file in _WEIGHTS:
        if (folder / file).is_file():
            return True
        if (index := folder / f"{file}.index.json").is_file():
            shards = set(read_json(index)["weight_map"].values())
            return all((folder / shard).is_file() for shard in shards)
    return False
