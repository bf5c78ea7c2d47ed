"""Where pretrained weights are. What the hub's cache holds is used without asking the network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metrics.base.storage import content_digest, digest

SCORERS = "StanfordAIMI/RRG_scorers"
"""The hub repository of CheXbert's and RadGraph's weights."""
NO_CODE = {"trust_remote_code": False}
"""A run folder names its encoder, so a model that brings code is refused, not asked about."""
_scoring_devices: list[str] = []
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


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """transformers, without its table of unused classifier weights and its progress bars."""
    import transformers

    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def whole_model(auto_class: Any, source: str | Path, unused: str = "", **options: Any) -> Any:
    """A pretrained model. Weights that its checkpoint lacks would be random, so they are an error,
    unless their names contain `unused`."""
    model, report = auto_class.from_pretrained(
        source,
        output_loading_info=True,
        use_kernels=False,  # on a GPU they are code, fetched from the hub in mid-run
        **NO_CODE,
        **options,
    )
    if missing := sorted(key for key in report["missing_keys"] if not (unused and unused in key)):
        raise ValueError(f"its checkpoint lacks {len(missing)} weights, e.g. {missing[0]}")
    return model


@contextmanager
def scoring_on(name: str) -> Iterator[None]:
    """The models of metrics and labelers that are loaded within it go to this device."""
    _scoring_devices.append(name)
    try:
        yield
    finally:
        _scoring_devices.pop()


def device() -> str:
    """Where a metric or labeler loads its model: as `scoring_on` says, or else on a GPU if any."""
    if _scoring_devices:
        return _scoring_devices[-1]
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def batches_by_length(lengths: Sequence[int], on: str) -> Iterator[list[int]]:
    """Row numbers, in batches of like length, so that little of the work goes to padding."""
    tokens = 1024 if on == "cpu" else 8192
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    while order:
        size = max(1, tokens // max(1, lengths[order[0]]))
        yield order[:size]
        order = order[size:]


def _first(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return next(filter(None, (sorted(folder.glob(pattern)) for pattern in patterns)), [])
