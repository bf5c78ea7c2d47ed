"""Datasets, named as the commands name them."""

from pathlib import Path

from bench import datasets
from bench.datasets import Dataset, DatasetReader


def load_dataset(
    dataset: str | type[DatasetReader] | None = None, data: str | Path | None = None
) -> Dataset:
    """Read a dataset's `splits`, each with its `ids`, `reports` and `attributes`.

    dataset: a name, `FILE.py:CLASS` or a class. The default is whatever is at `data`, or phantom.
    data: the dataset's folder, or a manifest. Without one, iu_xray is downloaded.
    """
    return datasets.load_dataset(dataset, data)
