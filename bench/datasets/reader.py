"""What a dataset's reader declares and implements, and R2Gen's layout, which several share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.samples import Sample, attributes_of, divide, make_splits, view_lists
from metrics.base.errors import InputError
from metrics.base.files import read_json
from metrics.base.settings import Config
from metrics.text.protocols import TextRules

FILE_NAME = "annotation.json"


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
    """The cleaning, length and rare-word threshold of its reports. A plug-in that sets it is
    scored with the protocol r2gen, and any other with r2gen-full."""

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


class _Record(msgspec.Struct):
    id: str | int
    report: str
    image_path: list[str]
    study_id: Any = None
    subject_id: Any = None


_NOT_ATTRIBUTES = {*_Record.__struct_fields__, "split"}


def find_annotation(path: Path) -> Path | None:
    """`path` if it is a JSON file, or the annotation file in it or in just one of its folders."""
    if path.is_file():
        return path if path.suffix.lower() == ".json" else None
    if (path / FILE_NAME).is_file():
        return path / FILE_NAME
    nested = [each for each in path.glob(f"*/{FILE_NAME}") if each.with_name("images").is_dir()]
    return nested[0] if len(nested) == 1 else None


def read_annotation(file: Path) -> dict[str, list[Sample]]:
    """The samples of all three splits, or of the test split if the file has no other."""
    content = read_json(file)
    lists = content if isinstance(content, dict) else {}
    filled = [key for key, value in lists.items() if value and isinstance(value, list)]
    samples = {}
    for split in ["test"] if filled == ["test"] else SPLITS:
        records = lists.get(split)
        if not isinstance(records, list) or not records:
            raise InputError(f"{file} has no {split!r} list with records in it")
        rows: list[Sample] = []
        try:
            for record in records:
                rows.append(_sample(record))
        except msgspec.ValidationError as error:
            raise InputError(f"{file}, {split} record {len(rows) + 1}: {error}") from error
        samples[split] = rows
    return samples


def _sample(raw: Any) -> Sample:
    record = msgspec.convert(raw, _Record)
    if further := [key for key in raw if key not in _NOT_ATTRIBUTES]:
        raw = raw | view_lists(raw)
    return Sample(
        str(record.id),
        record.report,
        [image.replace("\\", "/") for image in record.image_path],
        None if record.study_id is None else str(record.study_id),
        None if record.subject_id is None else str(record.subject_id),
        attributes_of(raw, further),
    )
