"""Datasets by name, in whichever layout is found at a path. These names are for plug-ins."""

from bench.datasets.dataset import Dataset
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.registry import load_dataset
from bench.datasets.samples import Sample
from metrics.text.protocols import TextRules

__all__ = ["Dataset", "DatasetReader", "Sample", "Source", "TextRules", "load_dataset"]
