"""Datasets, named as the commands name them."""

from pathlib import Path

from bench import datasets
from bench.datasets import Dataset, DatasetReader, audit, download
from bench.datasets.audit import DataCheck as DataCheck
from bench.datasets.download import LICENCE as LICENCE


def load_dataset(
    dataset: str | type[DatasetReader] | None = None, data: str | Path | None = None
) -> Dataset:
    """Read a dataset's `splits`, each with its `ids`, `reports` and `attributes`.

    dataset: a name, `FILE.py:CLASS` or a class. The default is whatever is at `data`, or phantom.
    data: the dataset's folder, or a manifest. Without one, iu_xray is downloaded.
    """
    return datasets.load_dataset(dataset, data)


def fetch_data(name: str, out: str | Path | None = None) -> Path:
    """Download a dataset, and return its folder. Files that are there already are kept.

    name: iu_xray, which comes from NLM with R2Gen's split. The others need credentials.
    out: the folder; by default, one in the cache, where `dataset="iu_xray"` finds it.
    """
    return download.fetch_all(name, Path(out).expanduser() if out else download.default_folder())


def check_data(
    dataset: str | type[DatasetReader] | None = None, data: str | Path | None = None
) -> DataCheck:
    """Count a dataset's studies, read all of its images, and look for leaks between its splits.

    dataset: as for `load_dataset`.
    data: as for `load_dataset`.
    """
    return audit.check(load_dataset(dataset, data))
