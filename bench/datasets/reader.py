"""What a dataset declares and implements, whether it is built in or a plug-in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from bench.datasets.annotation import find_annotation, read_annotation
from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.samples import Sample, divide, make_splits
from metrics.base.errors import InputError
from metrics.base.settings import Config
from metrics.text.protocols import TextRules


@dataclass(frozen=True)
class Source:
    """What `--data` names."""

    path: Path
    """An existing file or folder."""

    @property
    def folder(self) -> Path:
        """`path`, or the folder that holds it."""
        return self.path if self.path.is_dir() else self.path.parent

    @cached_property
    def annotation_file(self) -> Path | None:
        """The annotation file, if the data is in R2Gen's layout."""
        return find_annotation(self.path)

    @cached_property
    def annotation(self) -> dict[str, list[Sample]]:
        """That file's samples by split, read once however many readers look; empty without it."""
        return read_annotation(self.annotation_file) if self.annotation_file else {}

    @property
    def first_annotated(self) -> Sample | None:
        return next((rows[0] for rows in self.annotation.values()), None)


class DatasetReader(ABC):
    """Reads one dataset. `python -m bench list` shows the first line of a reader's docstring."""

    Options: ClassVar[type[Config]] = Config
    """What `--dataset NAME:KEY=VALUE` can set; the values are in `self.options`. One declared
    with `setting(..., file=True)` only says where a file lies, and stays out of result records."""
    text: ClassVar[TextRules] = TextRules()
    """The cleaning, length and rare-word threshold of its reports."""

    def __init__(self, name: str, options: Any, unsplit_is_test: bool = False) -> None:
        self.name, self.options, self.unsplit_is_test = name, options, unsplit_is_test

    @classmethod
    def recognise(cls, source: Source) -> bool:
        """Whether `source` holds this dataset, so that `--data` needs no `--dataset` beside it."""
        return False

    @abstractmethod
    def load(self, source: Source) -> Dataset:
        """Read the samples and return `self.dataset(...)`. Raise `InputError` for bad files."""

    def load_without_data(self) -> Dataset:
        """The dataset when there is no `--data`, for one that can be made or downloaded."""
        raise InputError(f"{self.name} needs --data PATH")

    def dataset(
        self,
        samples: Sequence[Sample] | Mapping[str, Sequence[Sample]],
        images: Path | Callable[[], Path],
        *,
        origin: Path | None = None,
        max_views: int = 0,
        seed: int = 0,
    ) -> Dataset:
        """A checked dataset.

        samples: lists under "train", "val" and "test", or under "test" alone. Without "val", an
            eighth of training is set aside. A plain list has no split of its own: its patients are
            divided 70 / 10 / 20 by `seed`, or are all tested on when a trained model is evaluated.
        images: the folder that image paths start from, or a function that fetches it when needed.
        origin: the file to name in error messages.
        max_views: the images kept of each study; 0 keeps all.
        """
        splits, is_drawn = in_splits(samples, seed, self.unsplit_is_test)
        checked = make_splits(splits, str(origin or self.name), images, max_views)
        return Dataset(self.name, checked, text=self.text, drawn_split=is_drawn)

    def refuse_options(self, file: Path, *keys: str) -> None:
        """For options that are about another layout than R2Gen's, as in `file`; by default all."""
        if changed := [key for key in changed_options(self.options) if key in keys or not keys]:
            raise InputError(f"{changed[0]} does not apply to R2Gen's layout, as in {file}")


def in_splits(
    samples: Sequence[Sample] | Mapping[str, Sequence[Sample]], seed: int, unsplit_is_test: bool
) -> tuple[Mapping[str, Sequence[Sample]], bool]:
    """The samples by split, as `DatasetReader.dataset` says, and whether the split was drawn."""
    if not isinstance(samples, Mapping):
        return (
            ({"test": samples}, False) if unsplit_is_test else (divide(samples, SPLITS, seed), True)
        )
    if samples.get("train") and not samples.get("val"):
        return {**samples, **divide(samples["train"], ("train", "val"), seed)}, False
    return samples, False


def changed_options(options: Config) -> dict[str, Any]:
    """The options that differ from their defaults."""
    defaults = vars(type(options)())
    return {key: value for key, value in vars(options).items() if value != defaults[key]}
