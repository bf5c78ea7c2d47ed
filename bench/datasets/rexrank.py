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
    as_written,
    find_images,
    named_path,
    read_studies,
    starts_with_study,
    text_of,
)
from bench.datasets.iu_xray import FINGERPRINTS
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import (
    ABOUT_SECTIONS,
    Sample,
    Sections,
    frontal_first,
    shared_view,
    with_images,
    with_text,
    without_scrap,
)
from metrics.base.errors import InputError, first_few, unknown
from metrics.base.settings import Config, setting
from metrics.core.signature import fingerprint
from metrics.readers.names import split_name

_log = logging.getLogger(__name__)

_IU_XRAY = re.compile(r"CXR\d+_IM-")
_PATIENT = re.compile(r"(?:^|/)(patient\d+|p\d{8}|CXR\d+_IM-[\d-]+)/")
_GRADIENT_PATIENT = re.compile(r"(p[^_]+)_a[^_]+_s?\d")
_INDICATION = re.compile(r"indication\s*:(.*?)(?:comparison\s*:|$)", re.IGNORECASE)
_POSITIONS = {
    "frontal": "Frontal",
    "antero-posterior": "AP",
    "postero-anterior": "PA",
    "lateral": "Lateral",
    "left lateral": "LL",
    "erect": "",  # how the patient stood, from whichever side
}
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
                split = _split(study, file)
                splits[split].append(_sample(name, study, split, options))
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


def _sample(name: str, study: _Study, split: str, options: RexRankOptions) -> Sample:
    findings, impression = as_written(study.section_findings), as_written(study.section_impression)
    images = list(map(_relative, study.image_path))
    # Some of IU-Xray's lists are of other images than these, and then no place can be trusted.
    views = [_position(text_of(view)) for view in study.frontal_lateral or ()]
    patient = _PATIENT.search(images[0] if images else "") or _GRADIENT_PATIENT.match(name)
    sample = Sample(
        name,
        _reference(findings, impression, split, options.sections),
        images,
        patient=patient[1] if patient else None,
        positions=views if len(views) == len(images) else (),
        indication=safe_indication(_reason(text_of(study.context)), findings, impression),
    )
    sample = frontal_first(sample) if options.frontal_first else sample
    key = _relative(text_of(study.key_image_path))
    key_first = sorted(range(len(images)), key=lambda place: sample.images[place] != key)
    kept = key_first[: options.max_views]
    sample = with_images(sample, kept if options.frontal_first else sorted(kept))
    positions, view = shared_view(tuple(sample.positions))
    return sample._replace(positions=positions, attributes=view)


def _reference(findings: str, impression: str, split: str, sections: str) -> str:
    """A test study's is exactly ReXrank's, even a scrap, so that the scores can be compared."""
    if split == "train":
        findings = without_scrap(findings)
    if sections == "findings+impression" and (findings or impression):
        return f"Findings: {findings or 'None'} Impression: {impression or 'None'}"
    return findings if sections == "findings" else impression


def _reason(context: str) -> str:
    """The indication alone: a context may also give the age, the sex and the comparison."""
    found = _INDICATION.search(context)
    return found[1] if found and found[1].strip(" .") != "None" else ""


def _position(view: str) -> str:
    """MIMIC-CXR's are spelt out, in lower case."""
    return _POSITIONS.get(view.lower(), view.upper())


def _relative(path: str) -> str:
    """MIMIC-CXR's paths start with a slash, and are still below the folder of images."""
    return path.replace("\\", "/").lstrip("/")
