"""A dataset as the harness sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bench.datasets.image_cache import BadImages, Images, joined, taken
from methods.interface import Runtime, Studies
from metrics.base.cache import cache_folder
from metrics.base.errors import InputError, unknown
from metrics.base.progress import Progress
from metrics.clinical.reference_labels import Truth
from metrics.scorer import Scorer
from metrics.text.protocols import TextRules

if TYPE_CHECKING:
    from torch import Tensor

    from bench.datasets.loader import ReportDataset

SPLITS = ("train", "val", "test")

T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    ids: list[str]
    study_ids: list[str]
    reports: list[str]
    """Raw text."""
    images: Images
    """Decodes the images, which scoring alone never needs."""
    patients: list[str] | None = None
    attributes: dict[str, list[str]] = field(default_factory=dict)
    """Further columns, such as sex, age or view; "" where a row has none. No identity has them."""
    positions: list[Sequence[str]] | None = None
    indications: list[str] | None = None
    dates: list[str] | None = None
    """These three are as in `Sample`, and None where no row has one."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Sequence[int] | NDArray[np.int64]) -> "Split":
        """The rows at these positions, in this order. No image is decoded again."""
        places = np.asarray(rows, np.int64)

        def some(column: Sequence[T]) -> list[T]:
            return [column[row] for row in places.tolist()]

        return Split(
            ids=some(self.ids),
            study_ids=some(self.study_ids),
            reports=some(self.reports),
            images=taken(self.images, len(self.ids), places),
            patients=self.patients and some(self.patients),
            attributes={key: some(column) for key, column in self.attributes.items()},
            positions=self.positions and some(self.positions),
            indications=self.indications and some(self.indications),
            dates=self.dates and some(self.dates),
        )


def join(splits: Sequence[Split]) -> Split:
    """Splits of one dataset, one after another. Join once and then `take` from the result, so that
    the parts share one cache of images and of features."""

    def chained(columns: Sequence[Sequence[T] | None], blank: T) -> list[T]:
        pairs = zip(splits, columns, strict=True)
        return [value for split, column in pairs for value in column or [blank] * len(split.ids)]

    def if_any(columns: Sequence[Sequence[T] | None], blank: T) -> list[T] | None:
        return chained(columns, blank) if any(columns) else None

    patients = chained([split.patients for split in splits], "")
    keys = dict.fromkeys(key for split in splits for key in split.attributes)
    return Split(
        ids=chained([split.ids for split in splits], ""),
        study_ids=chained([split.study_ids for split in splits], ""),
        reports=chained([split.reports for split in splits], ""),
        images=joined([taken(s.images, len(s.ids), np.arange(len(s.ids))) for s in splits]),
        patients=patients if all(patients) else None,
        attributes={key: chained([s.attributes.get(key) for s in splits], "") for key in keys},
        positions=if_any([split.positions for split in splits], ()),
        indications=if_any([split.indications for split in splits], ""),
        dates=if_any([split.dates for split in splits], ""),
    )


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: dict[str, Split]
    """train, val and test, or test alone."""
    synthetic: bool = False
    standard_split: bool | None = None
    """None where no standard is known."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that differ from their defaults."""
    labels: NDArray[np.bool_] | None = None
    """The training split's, where they come with the data."""
    text: TextRules = field(default_factory=TextRules)
    drawn_split: bool = False
    """Whether the data came without a split, and was divided at random."""
    places: tuple[str, ...] = ()
    """The options that say where a file lies, and no more."""
    truth: Truth | None = None
    """The test split's labels, for data that has labels and no reports."""
    whole_references: bool = False
    """Whether r2gen-full is its protocol. A user's own data is often so small that r2gen would
    call many of its words rare."""

    @property
    def is_test_alone(self) -> bool:
        """Whether it has a test split and no other."""
        return list(self.splits) == ["test"]

    def split(self, name: str) -> Split:
        """The split called `name`, or an `InputError` that says why there is none."""
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        if name not in self.splits:
            raise InputError(
                f"this {self.name} data has a test split alone, and no {name} split: "
                "models can be tested on it, but none can be trained or chosen"
            )
        return self.splits[name]

    @cached_property
    def tokenised(self) -> list[str]:
        """The training reports after R2Gen's cleaning; none if there is a test split alone."""
        return self.text.tokenise(self.splits["train"].reports) if "train" in self.splits else []

    def studies(self, runtime: Runtime) -> dict[str, Studies]:
        """Every split's images; an error names the bad ones of all splits."""
        found = {}
        faults: dict[str, str] = {}
        for name, split in self.splits.items():
            try:
                found[name] = split.images(runtime)
            except BadImages as error:
                faults |= error.faults
        if faults:
            raise BadImages(faults)
        return found

    def torch_dataset(
        self, split: str, transform: Callable[["Tensor"], "Tensor"] | None = None
    ) -> "ReportDataset":
        """One split as a `torch.utils.data.Dataset`, in the order of its ids. Its images are
        decoded once, into the cache that runs share.

        An item has the study's `id`, its raw `report`, its `tokens` (that report after R2Gen's
        cleaning, as words joined by spaces) and its `images`: grey floats from 0 to 1, of shape
        (views, 1, 256, 256), or what `transform` makes of them. A study with fewer views than
        others repeats its own.
        """
        from bench.datasets.loader import ReportDataset  # which needs torch

        rows = self.split(split)
        studies = rows.images(Runtime(cache=cache_folder(), progress=Progress()))
        tokens = self.text.tokenise(rows.reports)
        return ReportDataset(rows.ids, rows.reports, tokens, studies, transform)

    def scorer(self, split: str, **options: Any) -> Scorer:
        """A `Scorer` of one split. The protocol is r2gen-full for a manifest, for a plug-in that
        sets no `text`, and without training reports."""
        rows = self.split(split)
        own: dict[str, Any] = {
            "protocol": "r2gen-full" if self.whole_references else None,
            "dataset": self.text,
            "training": self.tokenised or None,
            "patients": rows.patients,
            "reference_labels": self.truth,
        }
        return Scorer(rows.reports, ids=rows.ids, studies=rows.study_ids, **(own | options))

    def describe(self, split: str = "test") -> dict[str, Any]:
        return {
            "name": self.name,
            "split": split,
            "synthetic": self.synthetic,
            "standard_split": self.standard_split,
            "options": {
                key: value for key, value in self.options.items() if key not in self.places
            },
        }
