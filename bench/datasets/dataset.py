"""A dataset as the harness sees it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.datasets.image_cache import BadImages, load_studies
from methods.interface import Runtime, Studies
from metrics.base.errors import InputError, first_few, repeated, unknown
from metrics.base.files import MAX_CHARACTERS
from metrics.scorer import Scorer
from metrics.text.cleaning import tokenise_r2gen

SPLITS = ("train", "val", "test")
_PLACES = ("reports", "split_file")  # options that say where a file lies, and no more


@dataclass(frozen=True)
class Split:
    ids: list[str]
    study_ids: list[str]
    reports: list[str]
    """Raw text."""
    images: Callable[[Runtime], Studies]
    """Decodes the images, which scoring alone never needs."""
    patients: list[str] | None = None


@dataclass(frozen=True)
class Dataset:
    name: str
    splits: dict[str, Split]
    synthetic: bool = False
    standard_split: bool | None = None
    """None where no standard is known."""
    options: dict[str, Any] = field(default_factory=dict)
    """Those that differ from their defaults."""
    labels: NDArray[np.bool_] | None = None
    """The training split's, where they come with the data."""

    @cached_property
    def tokenised(self) -> list[str]:
        """The training reports after R2Gen's cleaning."""
        return tokenise_r2gen(self.splits["train"].reports, self.name == "iu_xray")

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

    def scorer(self, split: str, **options: Any) -> Scorer:
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        rows = self.splits[split]
        return Scorer(
            rows.reports,
            ids=rows.ids,
            studies=rows.study_ids,
            dataset=self.name,
            training=self.tokenised,
            **options,
        )

    def describe(self, split: str = "test") -> dict[str, Any]:
        return {
            "name": self.name,
            "split": split,
            "synthetic": self.synthetic,
            "standard_split": self.standard_split,
            "options": {key: value for key, value in self.options.items() if key not in _PLACES},
        }


class Sample(NamedTuple):
    """One row of a dataset, whatever its layout."""

    id: str
    report: str
    images: Sequence[str]
    study: str | None = None
    patient: str | None = None


def make_splits(
    samples: Mapping[str, Sequence[Sample]],
    source: Path,
    root: Path | Callable[[], Path],
    max_views: int = 0,
) -> dict[str, Split]:
    """Checked splits. Image names are relative to `root`, which may have to be fetched first."""
    every = [sample for split in SPLITS for sample in samples[split]]
    if empty := [split for split in SPLITS if not samples[split]]:
        raise InputError(f"{source} leaves no study for the {empty[0]} split")
    if twice := repeated(sample.id for sample in every):
        raise InputError(f"{source} has {len(twice)} repeated ids: {first_few(twice)}")
    _refuse(source, "no report", (s for s in every if not s.report.strip()))
    _refuse(source, "no image", (s for s in every if not s.images))
    _refuse(
        source,
        f"a report over the {MAX_CHARACTERS:,} character limit",
        (s for s in every if len(s.report) > MAX_CHARACTERS),
    )
    views = max(len(sample.images) for sample in every)
    views = min(views, max_views or views)

    def images(names: list[Sequence[str]], runtime: Runtime) -> Studies:
        return load_studies(root() if callable(root) else root, names, views, runtime)

    return {
        split: Split(
            ids=[row.id for row in rows],
            study_ids=[row.study or row.id for row in rows],
            reports=[row.report for row in rows],
            images=partial(images, [row.images[:views] for row in rows]),
            patients=[str(row.patient) for row in rows] if all(r.patient for r in rows) else None,
        )
        for split in SPLITS
        for rows in [samples[split]]
    }


def _refuse(source: Path, fault: str, samples: Iterable[Sample]) -> None:
    if ids := [sample.id for sample in samples]:
        raise InputError(f"{source}: {len(ids)} studies have {fault}: {first_few(ids)}")
