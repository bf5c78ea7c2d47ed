"""References, prepared once: their tokens, labels, signature and slices."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metrics import groupings
from metrics.base.errors import InputError, first_few
from metrics.base.files import MAX_CHARACTERS
from metrics.clinical.labelers import load_labeler
from metrics.clinical.labels import LABELS, Labeler, Labels, present
from metrics.clinical.recognition import check_readable, in_english, label_reports, not_reports
from metrics.clinical.reference_labels import Truth, read_label_file
from metrics.core import resampling
from metrics.core.metric import Pairs, Side, Unavailable
from metrics.core.prose import Tokenised
from metrics.core.signature import fingerprint, text_fingerprint
from metrics.groupings import Grouping, Mask
from metrics.readers.missing import find_missing
from metrics.text.protocols import Protocol

BY_FOLD = "fold"
_log = logging.getLogger(__name__)

By = str | Iterable[str]
"""What `--by` takes: normal, finding, length, seen, or a key of `attributes`."""
VERSION = 1
"""Raised whenever a change to the protocols or the resampling moves any score."""
FIRST_LABELER = "builtin:chexpert"
"""The default of the first release. Its signatures stay as that release wrote them."""


@dataclass(frozen=True)
class Folds:
    """Given to a `Scorer` as its `training`. Whatever depends on the training reports is then
    worked out for each reference from those of its own fold."""

    numbers: NDArray[np.int64]
    """Each reference's fold, from 0."""
    training: Sequence[Sequence[str]]
    """The reports that each fold's model was trained on."""
    patients: Sequence[str] | None = None
    """Each reference's, if known. Whole patients are then resampled and shuffled, not studies."""

    @property
    def rows(self) -> list[NDArray[np.int64]]:
        """Each fold's references."""
        return [np.flatnonzero(self.numbers == fold) for fold in range(len(self.training))]

    def signature(self, ids: Sequence[str]) -> str:
        rows = zip(ids, self.numbers, self.patients or ids, strict=True)
        places = (f"{i}\t{fold}\t{patient}" for i, fold, patient in rows)
        return f"{len(self.training)}-{fingerprint(places)[:12]}"

    def grouping(self) -> Grouping:
        masks = {f"fold {fold + 1}": self.numbers == fold for fold in range(len(self.training))}
        return Grouping(BY_FOLD, masks)

    def wrong_studies(self, studies: NDArray[np.int64], shuffle: int) -> NDArray[np.int64]:
        """A shuffle within each fold. Across folds, a study would get a report from a model that
        trained on it, and the models' differences would count as what the images contributed."""
        source = np.empty(len(studies), np.int64)
        for rows in self.rows:
            own = np.unique(studies[rows], return_inverse=True)[1]
            source[rows] = rows[resampling.wrong_studies(own, shuffle)]
        return source


class EmptyReferences(InputError):
    """Apart from other bad input, so that a caller can name the file."""


class ReferenceSet:
    """The part of a `Scorer` that knows no metric. Its arguments are described there."""

    def __init__(
        self,
        references: Sequence[str],
        *,
        ids: Sequence[str] | None,
        studies: Sequence[str] | None,
        patients: Sequence[str | None] | None,
        protocol: str | None,
        dataset: str | None,
        training: Sequence[str] | Folds | None,
        labeler: str | Labeler,
        uncertain: int,
        reference_labels: str | Path | Truth | None,
        attributes: Mapping[str, Sequence[Any]] | None,
    ) -> None:
        if uncertain not in (0, 1):
            raise InputError(f"uncertain labels count as 0 or 1, not {uncertain!r}")
        if not len(references):
            raise InputError("there are no references to score against")
        self.ids = [str(row + 1) for row in range(len(references))] if ids is None else list(ids)
        for kind, given in (("studies", studies), ("patients", patients)):
            if given is not None and len(given) != len(self.ids):
                raise InputError(f"{len(given)} {kind} were given for {len(self.ids)} references")
        self.raw = self._checked(references, "reference")
        self.has_reports = reference_labels is None or any(self.raw)
        """False where the references are labels alone, and every text is empty."""
        protocol = protocol if self.has_reports else "none"
        self._english = in_english(self.raw) or not self.has_reports
        self.folds = training if isinstance(training, Folds) else None
        together = list(self.ids if studies is None else studies)
        of_folds = self.folds.patients if self.folds else None
        joined = _by_patient(together, of_folds or patients)
        self._patients = ""
        if joined != together:
            places = fingerprint(f"{i}\t{first}" for i, first in zip(self.ids, joined, strict=True))
            self._patients = f"|patients:{len(set(joined))}-{places[:12]}"
        self.studies = np.unique(of_folds or joined, return_inverse=True)[1]
        """For each row, the number of its patient or else its study: what is resampled whole."""
        self.units = int(self.studies.max()) + 1
        # A patient with most of the rows cannot be given others' reports, so studies swap instead.
        is_lopsided = 2 * np.bincount(self.studies).max() > len(self.ids)
        self._swapped = np.unique(together, return_inverse=True)[1] if is_lopsided else self.studies
        if isinstance(dataset, str) and training is None and protocol is None:
            raise InputError(
                f"the usual protocol for {dataset}, r2gen, needs its training reports: give "
                f"training=, or use bench.score(predictions, dataset={dataset!r}, data=PATH); "
                "protocol='r2gen-full' scores without them, and gives other numbers"
            )
        default = "r2gen-full" if training is None else "r2gen"
        self._models = _models(training, len(self.ids))
        self.references = [""] * len(self.ids)
        for rows, reports in self._models:
            # The protocols of two folds differ in the references' vocabulary alone.
            self.protocol = Protocol(protocol or default, dataset, reports)
            texts = self.protocol.references([self.raw[row] for row in rows])
            for row, text in zip(rows, texts, strict=True):
                self.references[row] = text
        empty = [i for i, text in zip(self.ids, self.references, strict=True) if not text]
        if empty and self.has_reports:
            raise EmptyReferences(f"empty references: {len(empty)}, with id {first_few(empty)}")
        self._study_ids = ids if studies is None else studies
        self._truth = None
        if isinstance(reference_labels, Truth):
            self._truth = reference_labels
        elif reference_labels is not None:
            self._truth = read_label_file(reference_labels).truth(self.ids, self._study_ids)
        self.labeler = load_labeler(labeler) if isinstance(labeler, str) else labeler
        self.uncertain = uncertain
        self._true = Side(self.raw, self.references, self._reference_labels)
        self.attributes = dict(attributes or {})
        self._latest: Side | None = None

    @cached_property
    def signature(self) -> str:
        """What all of the metrics share. Each has a signature of its own too, in `outputs`."""
        tokens = fingerprint(f"{i}\t{t}" for i, t in zip(self.ids, self.references, strict=True))
        signature = (
            f"split:{fingerprint(self.ids)[:12]}|references:{tokens[:12]}"
            f"|protocol:{self.protocol.name}|labeler:{self.labeler.name}"
            f"|uncertain:{self.uncertain}|version:{VERSION}{self._patients}"
        )
        if self.folds is not None:
            signature += f"|folds:{self.folds.signature(self.ids)}"
        if self._truth is not None:
            signature += f"|truth:{self._truth.digest(self.ids)}"
        if self.labeler.name == load_labeler(FIRST_LABELER).name:
            return signature
        return signature + self._text

    @cached_property
    def _text(self) -> str:
        """Labels come from the raw references, which differ where a protocol hides rare words."""
        return f"|text:{text_fingerprint(self.ids, self.raw)}"

    @property
    def labels(self) -> Labels:
        """The references' labels, from their whole text whatever the protocol cuts."""
        return self._true.labels

    @cached_property
    def seen(self) -> Mask | None:
        """Which references are among the training reports word for word; None without those."""
        tokenise, seen = self.protocol.rules.tokenise, np.zeros(len(self.ids), np.bool_)
        for rows, reports in self._models:
            if reports is None:
                return None
            known = set(tokenise(reports))
            seen[rows] = [text in known for text in tokenise([self.raw[row] for row in rows])]
        return seen

    def findings(self, predictions: Sequence[str] | None = None) -> dict[str, Mask]:
        """Which references, or else which of `predictions`, have each label that is scored."""
        labels = self.labels if predictions is None else self._prepare(predictions).labels
        found = zip(LABELS, present(labels, self.uncertain).T, strict=True)
        return {k: v for k, v in found if self._truth is None or k in self._truth.covered}

    def missing(self, predictions: Sequence[str]) -> dict[str, str]:
        """The ids whose predictions are no reports, each with the reason."""
        return {self.ids[row]: why for row, why in not_reports(predictions, self._english).items()}

    def groupings(self, by: By) -> list[Grouping]:
        """The slices that each name in `by` stands for."""
        return [self._grouping(spec) for spec in groupings.split_by(by)]

    def _grouping(self, spec: str) -> Grouping:
        if spec == BY_FOLD and self.folds is not None:
            return self.folds.grouping()
        name, _, edges = spec.partition(":")
        if name not in groupings.BUILT_IN:
            cells = groupings.find_column(name, self.attributes)
            if len(cells) != len(self.ids):
                raise InputError(f"{name} has {len(cells)} values for {len(self.ids)} references")
            return groupings.by_column(spec, cells)
        if name in self.attributes:
            _log.warning(f"{name} is a built-in slice; for your column, use --by column.{name}")
        if name == "length":
            if not self.has_reports:
                raise InputError("--by length needs references that are reports")
            return groupings.by_length(spec, self.raw)
        if edges:
            raise InputError(f"--by {name} has no ranges, so leave out :{edges}")
        if name == "seen":
            if self.seen is None:
                raise InputError("--by seen needs a dataset that has training reports")
            return groupings.by_seen(self.seen)
        if self._truth is None:
            try:
                check_readable(self._pairs(self._true), truth_from_file=False)
            except Unavailable as error:
                raise InputError(f"--by {name} is {error}") from error
        true = self.findings()
        return groupings.by_normal(true) if name == "normal" else groupings.by_finding(true)

    def _reference_labels(self) -> Labels:
        if self._truth is not None:
            return self._truth.labels
        return label_reports(self.labeler, self.raw, self._english)

    def _checked(self, reports: Sequence[str], kind: str) -> list[str]:
        if isinstance(reports, str):
            raise InputError(f"{kind}s must be a list of strings, not one string")
        if len(reports) != len(self.ids):
            raise InputError(f"there are {len(reports)} {kind}s for {len(self.ids)} references")
        for name, report in zip(self.ids, reports, strict=True):
            if not isinstance(report, str):
                raise InputError(f"{kind} {name} is {type(report).__name__}, not text")
            if len(report) > MAX_CHARACTERS:
                raise InputError(f"{kind} {name} is over the {MAX_CHARACTERS:,} character limit")
        return Tokenised(reports) if isinstance(reports, Tokenised) else list(reports)

    def _prepare(self, predictions: Sequence[str]) -> Side:
        """The latest system is kept: a record scores, shuffles and plots the same reports."""
        raw = self._checked(predictions, "prediction")
        for row in find_missing(raw):
            raw[row] = ""
        if (
            self._latest is None
            or self._latest.raw != raw
            or type(self._latest.raw) is not type(raw)
        ):
            label = partial(label_reports, self.labeler, raw, self._english)
            self._latest = Side(raw, self.protocol.predictions(raw), label)
        return self._latest

    def _pairs(self, predicted: Side) -> Pairs:
        covered = None if self._truth is None else self._truth.covered
        facts = (self._study_ids, self.labeler.name, covered)
        return Pairs(predicted, self._true, self.ids, self.uncertain, *facts)


def _by_patient(studies: Sequence[str], patients: Sequence[str | None] | None) -> list[str]:
    """Each row's study, replaced by the first of its patient's. So the resamples do not depend on
    what patients are called, and are those of the studies where no patient has two."""
    patient_of: dict[str, str] = {}
    for study, patient in zip(studies, [] if patients is None else patients, strict=False):
        name = "" if patient is None or patient != patient else str(patient).strip()  # or NaN
        if name and patient_of.setdefault(study, name) != name:
            raise InputError(f"study {study} has two patients, {patient_of[study]} and {name}")
    first: dict[str, str] = {}
    for study in sorted(patient_of):
        first.setdefault(patient_of[study], study)
    return [first[patient_of[study]] if study in patient_of else study for study in studies]


def _models(
    training: Sequence[str] | Folds | None, count: int
) -> list[tuple[list[int], Sequence[str] | None]]:
    """For each model that predicts, its rows and the reports that it was trained on."""
    if isinstance(training, Folds):
        rows = [own.tolist() for own in training.rows]
        return list(zip(rows, training.training, strict=True))
    return [(list(range(count)), training)]
