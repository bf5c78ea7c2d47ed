"""A dataset as the harness sees it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bench.datasets.image_cache import BadImages
from bench.datasets.images import IMAGE_VERSION
from methods.interface import Runtime, Studies
from metrics.base.errors import InputError, unknown
from metrics.scorer import Scorer
from metrics.text.protocols import TextRules

SPLITS = ("train", "val", "test")


class Images(Protocol):
    def __call__(self, runtime: Runtime, version: int = IMAGE_VERSION) -> Studies:
        """`version` is that of the decoding, for a model that learnt on an older one."""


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

    def split(self, name: str) -> Split:
        """The split called `name`, or an `InputError` that says why there is none."""
        if name not in SPLITS:
            raise unknown("split", name, SPLITS)
        if name not in self.splits:
            raise InputError(
                f"this {self.name} data has a test split alone, and no {name} split: "
                "a trained model can be evaluated on it, but none can be trained"
            )
        return self.splits[name]

    @cached_property
    def tokenised(self) -> list[str]:
        """The training reports after R2Gen's cleaning; none if there is a test split alone."""
        return self.text.tokenise(self.splits["train"].reports) if "train" in self.splits else []

    def studies(self, runtime: Runtime, version: int = IMAGE_VERSION) -> dict[str, Studies]:
        """Every split's images; an error names the bad ones of all splits."""
        found = {}
        faults: dict[str, str] = {}
        for name, split in self.splits.items():
            try:
                found[name] = split.images(runtime, version=version)
            except BadImages as error:
                faults |= error.faults
        if faults:
            raise BadImages(faults)
        return found

    def scorer(self, split: str, **options: Any) -> Scorer:
        """A `Scorer` of one split. Without training reports, the protocol is r2gen-full."""
        rows = self.split(split)
        own: dict[str, Any] = {"dataset": self.text, "training": self.tokenised or None}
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
