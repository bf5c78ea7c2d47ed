"""Where pretrained weights are. What the hub's cache holds is used without asking the network."""

from collections.abc import Sequence
from pathlib import Path

from metrics.base.storage import content_digest, digest

SCORERS = "StanfordAIMI/RRG_scorers"
"""The hub repository of CheXbert's and RadGraph's weights."""
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")


def cached_file(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, name)
    return Path(found) if isinstance(found, str) else None


def hub_file(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return cached_file(repository, name) or Path(hf_hub_download(repository, name))


def model_folder(name: str, with_weights: bool = True) -> Path:
    """The folder that `name` is, or that of a hub model, which is downloaded if need be."""
    from huggingface_hub import snapshot_download

    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if folder.is_absolute() or name.startswith(".") or name.count("/") > 1:
        raise FileNotFoundError("there is no such folder")
    revision = None
    if config := cached_file(name, "config.json"):
        folder = config.parent
        if _first(folder, _VOCABULARIES) and (weight_files(folder) or not with_weights):
            return folder
        revision = folder.name
    small = ["*.json", "vocab.txt", "merges.txt", "*.model"]
    folder = Path(snapshot_download(name, revision=revision, allow_patterns=small))
    for pattern in _WEIGHTS:
        if with_weights and not weight_files(folder):
            snapshot_download(name, revision=folder.name, allow_patterns=pattern)
    return folder


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers would load."""
    return _first(folder, _WEIGHTS)


def tokenizer_digest(folder: Path) -> str:
    if not (vocabulary := _first(folder, _VOCABULARIES)):
        raise FileNotFoundError("it has no tokenizer")
    return files_digest([*vocabulary, *folder.glob("tokenizer_config.json")])


def files_digest(files: Sequence[Path]) -> str:
    """By content, so that a copy in a folder gives the same signature as the hub's."""
    return digest([content_digest(file) for file in files])


def _first(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])
