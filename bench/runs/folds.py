"""A dataset's studies divided into folds: each fold as a dataset, and all of them pooled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.datasets.dataset import Dataset, Split, join
from methods.interface import Runtime, Studies
from metrics.base.errors import InputError
from metrics.base.storage import digest
from metrics.references import Folds
from metrics.scorer import Scorer

MOST_FOLDS = 20
ALL = "all"
"""The name of the pooled split."""
_VALIDATION_SHARE = 1 / 8  # as in the usual 7 : 1 : 2


@dataclass(frozen=True)
class _Whole:
    """All of the studies. Their images are loaded once, however many folds ask for them."""

    split: Split
    _loaded: list[Studies] = field(default_factory=list)

    def images(self, runtime: Runtime) -> Studies:
        if not self._loaded:
            self._loaded.append(self.split.images(runtime))
        return self._loaded[0]


@dataclass(frozen=True, kw_only=True)
class Fold(Dataset):
    """Its test split is one fold, and its training and validation splits are the others."""

    number: int
    """From 1."""
    count: int
    whole: _Whole
    rows: dict[str, NDArray[np.int64]]
    """Each split's places in the whole."""

    def studies(self, runtime: Runtime) -> dict[str, Studies]:
        images = self.whole.images(runtime)
        return {name: images.take(rows) for name, rows in self.rows.items()}

    def describe(self, split: str = "test") -> dict[str, Any]:
        return super().describe(split) | {"folds": self.count, "fold": self.number}


@dataclass(frozen=True, kw_only=True)
class Pooled(Dataset):
    """Every study once, in the order of the ids. It can be scored, but not trained on."""

    folds: list[Fold]
    numbers: NDArray[np.int64]
    """Each study's fold, from 0."""

    def split(self, name: str) -> Split:
        if name not in (ALL, "test"):
            raise InputError(
                f"a cross-validation tests all of the studies, and has no {name} split"
            )
        return self.splits[ALL]

    def scorer(self, split: str, **options: Any) -> Scorer:
        reports = [fold.tokenised for fold in self.folds]
        training = Folds(self.numbers, reports, self.splits[ALL].patients)
        return super().scorer(split, **(options | {"training": training}))

    def describe(self, split: str = "test") -> dict[str, Any]:
        return super().describe(ALL) | {"folds": len(self.folds)}


def check_count(count: object) -> int:
    """`--folds` as a number."""
    if not isinstance(count, Integral) or not 2 <= int(count) <= MOST_FOLDS:
        raise InputError(f"--folds takes a whole number from 2 to {MOST_FOLDS}, not {count!r}")
    return int(count)


def divide(dataset: Dataset, count: int) -> Pooled:
    """`count` folds of all of the studies. They follow from the names of the patients and studies,
    and not from any seed, the order of a file or the dataset's own splits."""
    count, joined = check_count(count), join(list(dataset.splits.values()))
    every = joined.take(sorted(range(len(joined.ids)), key=joined.ids.__getitem__))
    owners, whole, folds = every.patients or every.study_ids, _Whole(every), []
    numbers = _fold_numbers(owners, count)
    shared = {f.name: getattr(dataset, f.name) for f in fields(Dataset) if f.name != "splits"}
    # Labels that come with a dataset cover its own training split, so a labeler makes them here.
    shared |= {"standard_split": None, "drawn_split": False, "labels": None}
    for number in range(count):
        test, others = np.flatnonzero(numbers == number), np.flatnonzero(numbers != number)
        validates = _validates([owners[row] for row in others], number)
        if len({owners[row] for row in test}) < 2 or validates.all():
            kind = "patients" if every.patients else "studies"
            raise InputError(
                f"{len(set(owners)):,} {kind} cannot fill {count} folds: each fold needs two "
                f"{kind}, and others to train and validate on"
            )
        rows = {"train": others[~validates], "val": others[validates], "test": test}
        own = {name: every.take(each) for name, each in rows.items()}
        fold = Fold(**shared, splits=own, number=number + 1, count=count, whole=whole, rows=rows)
        folds.append(fold)
    return Pooled(**shared, splits={ALL: every}, folds=folds, numbers=numbers)


def divided(dataset: Dataset, count: int | None, fold: int | None = None) -> Dataset:
    """The dataset as a run saw it: as it is, as `count` pooled folds, or as one `fold` of them."""
    if count is None:
        return dataset
    pooled = divide(dataset, count)
    if fold is not None and not 1 <= fold <= count:
        raise InputError(f"there is no fold {fold} of {count}")
    return pooled if fold is None else pooled.folds[fold - 1]


def _fold_numbers(owners: Sequence[str], count: int) -> NDArray[np.int64]:
    """Each patient joins the smallest fold. Those with most rows go first, so folds end even."""
    sizes, filled, place = Counter(owners), [0] * count, {}
    for owner in sorted(sizes, key=lambda name: (-sizes[name], digest("folds", name))):
        place[owner] = filled.index(min(filled))
        filled[place[owner]] += sizes[owner]
    return np.array([place[owner] for owner in owners])


def _validates(owners: Sequence[str], fold: int) -> NDArray[np.bool_]:
    """Which of the rows outside a fold are for validation: whole patients, and at least one."""
    sizes, wanted, chosen = Counter(owners), len(owners) * _VALIDATION_SHARE, set()
    for owner in sorted(sizes, key=lambda name: digest("validation", fold, name)):
        if wanted <= 0:
            break
        chosen.add(owner)
        wanted -= sizes[owner]
    return np.array([owner in chosen for owner in owners], np.bool_)
