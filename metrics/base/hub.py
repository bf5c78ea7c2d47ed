"""Pretrained models by hub name or folder. Missing weights are an error, never random.

What the Hugging Face cache holds is read from there without asking the hub for anything newer: a
compute node has no network, and would wait for each request to time out.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from metrics.base.errors import InputError, one_line
from metrics.base.files import read_json
from metrics.base.settings import Config
from metrics.base.storage import content_digest, digest

SCORERS = "StanfordAIMI/RRG_scorers"
"""The hub repository of CheXbert's and RadGraph's weights."""
NO_CODE = {"trust_remote_code": False}
"""A run folder names its encoder, so a model that brings code is refused, not asked about."""
VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_SMALL_FILES = ["*.json", "*.jinja", "*.txt", "*.model"]
_scoring_devices: list[str] = []


def model_folder(
    name: str, with_weights: bool = True, needs: Sequence[Sequence[str]] = (VOCABULARIES,)
) -> Path:
    """The folder that `name` is, or that of a hub model, which is downloaded unless the cache has
    its config, all of its weights, and a file for each group of patterns in `needs`."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import GatedRepoError

    if (path := Path(name).expanduser()).is_dir():
        return path
    if path.is_absolute() or name.startswith((".", "~")) or name.count("/") > 1:
        raise FileNotFoundError("there is no such folder")
    folder = cached_folder(name)
    try:
        if not (folder and all(_first(folder, each) for each in [["config.json"], *needs])):
            revision = folder.name if folder else None
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SMALL_FILES))
        for pattern in _WEIGHTS:
            if with_weights and not weight_files(folder):
                wanted = [pattern, f"{pattern}.index.json"]
                snapshot_download(name, revision=folder.name, allow_patterns=wanted)
    except GatedRepoError as error:
        raise OSError("it is gated: accept its terms on the hub, and run hf auth login") from error
    if with_weights and not weight_files(folder):
        raise FileNotFoundError(f"the cache lacks weights of {name}, and the hub did not give them")
    return folder


def cached_folder(name: str) -> Path | None:
    """The cache's folder for a hub model, which may be incomplete. It is named by the commit."""
    from huggingface_hub import snapshot_download

    # A malformed name or an unreadable cache is for loading to report.
    with suppress(OSError, RuntimeError, ValueError):
        if name.startswith("timm/") and "." not in name:  # timm then picks the default weights
            import timm

            found = timm.models.get_pretrained_cfg(name.removeprefix("timm/"))
            name = getattr(found, "hf_hub_id", None) or name
        return Path(snapshot_download(name, local_files_only=True, allow_patterns=[]))
    return None


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers would load; none if one of its shards is missing."""
    for pattern in _WEIGHTS:
        files, single = sorted(folder.glob(pattern)), pattern.replace("*", "")
        if (folder / single).is_file():
            return files
        if (index := folder / f"{single}.index.json").is_file():
            shards = {folder / shard for shard in read_json(index)["weight_map"].values()}
            return files if shards <= set(files) else []
    return []


def hub_file(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    found = try_to_load_from_cache(repository, name)
    return Path(found if isinstance(found, str) else hf_hub_download(repository, name))


def optional_file(name: str, file: str) -> Path | None:
    """One file of a folder or hub model, downloaded if need be; None if the model has none. A
    snapshot cannot tell that from a file that was never fetched."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = model_folder(name, with_weights=False, needs=())
    if (folder / file).is_file():
        return folder / file
    # The cache also remembers which files the hub does not have.
    if Path(name).expanduser().is_dir() or try_to_load_from_cache(name, file) is not None:
        return None
    try:
        return Path(hf_hub_download(name, file, revision=folder.name))
    except RemoteEntryNotFoundError:
        return None
    except OSError as error:
        raise OSError(f"its {file} is not in the cache, and the hub did not give it") from error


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
    found = {name: cached_folder(name) for name in hub_names(config).values()}
    return {name: folder.name for name, folder in found.items() if folder}


def is_downloaded(name: str) -> bool:
    """Whether the local Hugging Face cache has a model's weights, and not only its config."""
    folder = cached_folder(name)
    return bool(folder and weight_files(folder))


def tokenizer_digest(folder: Path) -> str:
    if not (vocabulary := _first(folder, VOCABULARIES)):
        raise FileNotFoundError("it has no tokenizer")
    return files_digest([*vocabulary, *folder.glob("tokenizer_config.json")])


def files_digest(files: Sequence[Path]) -> str:
    """By content, so that a copy in a folder gives the same signature as the hub's."""
    return digest([content_digest(file) for file in files])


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


def bare_model(name: str, pretrained: bool) -> Any:
    """A transformers model in fp32, without its head or the pooler, which nothing here reads."""
    folder = model_folder(name, pretrained, needs=())
    with quiet_transformers() as library:
        if pretrained:
            model = whole_model(library.AutoModel, folder, unused="pooler")
        else:
            config = library.AutoConfig.from_pretrained(folder, **NO_CODE)
            model = library.AutoModel.from_config(config, **NO_CODE)
    if getattr(model, "pooler", None) is not None and list(model.pooler.parameters()):
        model.pooler = None
    return model.float()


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
