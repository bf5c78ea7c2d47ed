"""The dataset that stored runs were scored on, from files that are here already."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.datasets.annotation import FILE_NAME
from bench.datasets.dataset import Dataset
from bench.datasets.iu_xray import download
from bench.datasets.reader import Source
from bench.datasets.search import locate
from bench.runs.folder import RunFolder
from bench.runs.stored import DataSource
from leaderboards.record import DatasetInfo
from metrics.base.errors import InputError


def load_without_download(
    facts: DatasetInfo, folders: Sequence[RunFolder], data: Path | None, option: str = "--cases"
) -> Dataset:
    """From `data`, or from where one of `folders` found it, or from an earlier download."""
    sources = [f.read_source() for f in folders if f.config.exists() or f.source.exists()]
    sources.sort(key=lambda each: (not _is_there(each.data), not each.data))
    source = next(iter(sources), DataSource(dataset=facts.name, dataset_options=facts.options))
    source = replace(source, folds=facts.folds, fold=facts.fold)
    if facts.synthetic:
        return source.load()
    path = data.expanduser() if data else Path(source.data) if source.data else None
    if data is None and not (path.exists() if path else _is_downloaded(facts.name)):
        moved = f", which is no longer at {path}" if path else ""
        raise InputError(
            f"{option} needs the reports and images of {facts.name}{moved}; give --data PATH"
        )
    if path and path.exists() and facts.name == "iu_xray" and not _has_split(path, source):
        raise InputError(
            f"{option} downloads nothing, and {path} has no {FILE_NAME} to give the split; "
            "give --data a folder that has one"
        )
    return source.load(path)


def _is_there(path: str | None) -> bool:
    return path is not None and Path(path).exists()


def _is_downloaded(dataset: str) -> bool:
    """Only IU-Xray's loader is known to need nothing more once its files are there."""
    folder, images = download.default_folder(), download.IMAGES.name
    has_images = (folder / images).exists() or (folder / images.removesuffix(".tgz")).exists()
    has_text = all((folder / each.name).exists() for each in (download.REPORTS, download.SPLIT))
    return dataset == "iu_xray" and has_images and has_text


def _has_split(path: Path, source: DataSource) -> bool:
    """NLM's and Kaggle's layouts come without one, and the loader would fetch it."""
    given = Source(path)
    return bool(
        source.dataset_options.get("split_file")
        or given.annotation_file
        or locate(given.folder, FILE_NAME)
        or (download.default_folder() / download.SPLIT.name).exists()
    )
