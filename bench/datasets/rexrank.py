"""The JSON files in which ReXrank hands any of its datasets to a model."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from bench.datasets.context import safe_indication
from bench.datasets.dataset import SPLITS, Dataset
from bench.datasets.files import (
    Text,
    find_images,
    named_path,
    read_studies,
    starts_with_study,
    text_of,
)
from bench.datasets.iu_xray import FINGERPRINTS
from bench.datasets.manifest import split_name
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import (
    ABOUT_SECTIONS,
    Sample,
    Sections,
    frontal_first,
    shared_view,
    target,
    with_images,
    with_text,
)
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.settings import Config, setting
from metrics.core.signature import fingerprint

_log = logging.getLogger(__name__)

_IU_XRAY = re.compile(r"CXR\d+_IM-")
_PATIENT = re.compile(r"(?:^|/)(patient\d+|p\d{8}|CXR\d+_IM-[\d-]+)/")
_INDICATION = re.compile(r"indication\s*:", re.IGNORECASE)
_COMPARISON = re.compile(r"comparison\s*:", re.IGNORECASE)
_SPLIT_IN_NAME = re.compile(r"[_-]?(train|valid|val|test)$", re.IGNORECASE)


class _Study(msgspec.Struct):
    image_path: list[str]
    section_findings: Text
    section_impression: Text = None
    frontal_lateral: list[Text] | None = None
    key_image_path: Text = None
    context: Text = None
    split: Text = None


@dataclass(frozen=True)
class RexRankOptions(Config):
    sections: Sections = setting("findings", ABOUT_SECTIONS)
    frontal_first: bool = setting(False, "put each study's key image, its frontal, first")
    max_views: int = setting(2, "images kept of each study", 1, 16)
    images: str = setting("", "the folder that image paths start from", file=True)


class RexRank(DatasetReader):
    """A JSON file in ReXrank's form, or a folder with one for each split."""

    Options = RexRankOptions

    @classmethod
    def recognise(cls, source: Source) -> bool:
        is_r2gens = source.path.is_dir() and source.annotation_file is not None
        return not is_r2gens and bool(_files(source.path))

    def load(self, source: Source) -> Dataset:
        path, options = source.path, self.options
        files = [path] if path.is_file() else _files(path)
        if not files:
            raise InputError(f"{path} has no JSON file in ReXrank's form")
        if len({_SPLIT_IN_NAME.sub("", file.stem) for file in files}) > 1:
            names = first_few([file.name for file in files])
            raise InputError(f"{path} has more than one dataset, in {names}; give --data one file")
        splits: dict[str, list[Sample]] = defaultdict(list)
        for file in files:
            for name, study in read_studies(file, _Study):
                splits[_split(study, file)].append(_sample(name, study, options))
        if "train" not in splits:
            if "test" not in splits:
                _log.warning(f"{path} has validation studies alone, so they are its test split")
            splits = {"test": splits.get("test") or splits["val"]}
        samples, images = find_images(
            with_text(splits, options.sections, path),
            named_path(options, "images") or source.folder,
            "use --dataset rexrank:images=FOLDER",
        )
        dataset = self.dataset(samples, images, origin=path)
        ids = dataset.splits["test"].ids
        if not _IU_XRAY.match(ids[0]):
            return dataset
        return replace(dataset, standard_split=fingerprint(ids) == FINGERPRINTS["test"])


def _files(path: Path) -> list[Path]:
    files = sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]
    return [file for file in files if starts_with_study(file, "section_findings")]


def _split(study: _Study, file: Path) -> str:
    """As the study says, or else the file's name, or else test."""
    in_name = _SPLIT_IN_NAME.search(file.stem)
    written = text_of(study.split) or (in_name[1] if in_name else "test")
    if (split := split_name(written)) is None:
        raise InputError(f"{file}: {unknown('split', written, SPLITS)}")
    return split


def _sample(name: str, study: _Study, options: RexRankOptions) -> Sample:
    findings, impression = text_of(study.section_findings), text_of(study.section_impression)
    report = target(findings, impression, options.sections)
    if report and options.sections == "findings+impression":  # as in ReXrank's own table
        parts = {"Findings": findings, "Impression": impression}
        report = " ".join(f"{title}: {text}" for title, text in parts.items() if text)
    images = list(map(_relative, study.image_path))
    # Some of IU-Xray's lists are of other images than these, and then no place can be trusted.
    views = [_position(text_of(view)) for view in study.frontal_lateral or ()]
    reason = _COMPARISON.split(_INDICATION.split(text_of(study.context), 1)[-1])[0]
    patient = _PATIENT.search(images[0]) if images else None
    sample = Sample(
        name,
        report,
        images,
        patient=patient[1] if patient else None,
        positions=views if len(views) == len(images) else (),
        indication=safe_indication(reason, findings, impression),
    )
    order = list(range(len(images)))
    if options.frontal_first:
        sample, key = frontal_first(sample), _relative(text_of(study.key_image_path))
        order.sort(key=lambda place: sample.images[place] != key)
    sample = with_images(sample, order[: options.max_views])
    positions, view = shared_view(tuple(sample.positions))
    return sample._replace(positions=positions, attributes=view)


def _position(view: str) -> str:
    """MIMIC-CXR's are in lower case."""
    return view.capitalize() if view.lower() in ("frontal", "lateral") else view.upper()


def _relative(path: str) -> str:
    """MIMIC-CXR's paths start with a slash, and are still below the folder of images."""
    return path.replace("\\", "/").lstrip("/")
