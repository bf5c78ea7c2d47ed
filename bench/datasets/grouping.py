"""New images as studies. Two images share a study only where something says that they do."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from bench.datasets.images import dicom_file, is_dicom, opened_image
from bench.datasets.manifest import SUFFIXES, read_unreported
from bench.datasets.samples import Sample
from methods.vision.frontal import is_frontal, view_kind
from metrics.base.errors import InputError, first_few, repeated

_log = logging.getLogger(__name__)

Group = int | Literal["folder"] | None

_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".dcm")
_LARGEST_STUDY = 12  # images; an anonymiser may give every file one study id
_WAYS = (
    "Say which belong together: --group 1 if each image is a study, --group N if every N in a row "
    "are, --group folder if each folder is, or give a manifest with the columns id and images"
)


class _Image(NamedTuple):
    path: Path
    is_in_last_folder: bool
    """Whether it was found in a folder that has no further folders of images."""
    study: str = ""
    patient: str = ""
    position: str = ""
    """These three are DICOM's."""


def find_studies(paths: Sequence[Path], group: Group, views: int) -> list[Sample]:
    """The studies in a manifest, or among files and folders, for a model that takes `views`."""
    if group not in (None, "folder") and not (isinstance(group, int) and group > 0):
        raise InputError(f"--group takes a number of images, or the word folder, not {group!r}")
    if not paths:
        raise InputError("generate needs image files, folders of them, or a manifest")
    if any(path.suffix.lower() in SUFFIXES for path in paths):
        if len(paths) > 1 or group:
            raise InputError(
                "a manifest lists all of the studies, so give it alone, with no --group"
            )
        studies = read_unreported(paths[0])
        for study in studies:
            _require_one_patient([_described(Path(file), False) for file in study.images])
        return studies
    images = [image for path in paths for image in _images_at(path)]
    if twice := repeated(os.path.normpath(image.path.absolute()) for image in images):
        raise InputError(f"{len(twice)} images are given twice: {first_few(twice)}")
    if isinstance(group, int):
        if len(images) % group:
            raise InputError(f"{len(images)} images cannot be divided into studies of {group}")
        return _named({images[n].path: images[n : n + group] for n in range(0, len(images), group)})
    found: dict[Path | str, list[_Image]] = defaultdict(list)
    if group == "folder":
        for image in images:
            found[image.path.parent].append(image)
        return _named(found)
    folders = {i.path.parent for i in images if i.is_in_last_folder and not i.study}
    loose = []
    for image in images:
        # A folder alone may as well be a pile of many patients' images.
        is_in_study_folder = image.is_in_last_folder and len(folders) > 1
        if not (image.study or is_in_study_folder):
            loose.append(image.path.name)
        found[image.study or (image.path.parent if is_in_study_folder else image.path)].append(
            image
        )
    if len(loose) > 1 and views > 1:
        raise InputError(
            f"this model takes {views} views of a study, and nothing shows whether "
            f"{first_few(loose, 4)} are of one patient or of several. {_WAYS}"
        )
    for owner, own in found.items():
        _require_plausible(owner, own, views)
    if len(folders) > 1:
        _log.info(f"each of the {len(folders):,} folders is taken as one study")
    return _named(found)


def _require_plausible(owner: Path | str, images: list[_Image], views: int) -> None:
    """Folders are also made for each class, split, batch or view."""
    if isinstance(owner, str):
        if len(images) > _LARGEST_STUDY:
            raise InputError(f"{len(images)} DICOM files have the one study id {owner}. {_WAYS}")
    elif len(images) > views:
        raise InputError(
            f"{owner} holds {len(images)} images and this model takes {views} of a study, so they "
            f"may be of several patients. {_WAYS}"
        )
    elif len(images) > 1 and view_kind(owner.name) != "Unknown":
        raise InputError(f"{owner} is named after a view, and not a study. {_WAYS}")


def _require_one_patient(images: Sequence[_Image]) -> None:
    named = {image.patient: image.path for image in images if image.patient}
    if len(named) > 1:
        one, other, *_ = named.values()
        raise InputError(f"{one} and {other} would be one study, but name different patients")


def _named(groups: dict[Path | str, list[_Image]]) -> list[Sample]:
    """An id is DICOM's, or else the path of the folder or first file, below what all share."""
    places = {
        key: Path(os.path.normpath(key.absolute())) for key in groups if isinstance(key, Path)
    }
    root = os.path.commonpath([place.parent for place in places.values()]) if places else ""
    studies = []
    for owner, images in groups.items():
        _require_one_patient(images)
        if isinstance(owner, str):
            name, images = owner, sorted(images, key=lambda image: not is_frontal(image.position))
        else:
            name = places[owner].relative_to(root).as_posix()
        positions = [image.position for image in images]
        studies.append(Sample(name, "", [image.path for image in images], positions=positions))
    return studies


def _images_at(path: Path) -> list[_Image]:
    images = list(_images_in(path)) if path.is_dir() else [_described(path, False)]
    if not images:
        raise InputError(f"{path} holds no PNG, JPEG, TIFF or DICOM image")
    return images


def _images_in(folder: Path) -> Iterator[_Image]:
    entries = sorted(folder.glob("[!.]*"), key=_in_counting_order)
    below = [image for entry in entries if entry.is_dir() for image in _images_in(entry)]
    yield from (_described(entry, not below) for entry in entries if _is_image(entry))
    yield from below


def _in_counting_order(path: Path) -> list[str]:
    """2.png comes before 10.png."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(30), path.name), path.name]


def _is_image(path: Path) -> bool:
    """An export from a PACS also has an index, and reports of dose, in DICOM."""
    if not path.is_file():
        return path.is_symlink() and not path.exists()  # so that it is named, and not passed over
    with opened_image(path) as file:
        if not is_dicom(file):
            return path.suffix.lower() in _PICTURES
        with dicom_file(path, with_pixels=False) as content:
            return "Image" in content.file_meta.MediaStorageSOPClassUID.name or "Rows" in content


def _described(path: Path, is_in_last_folder: bool) -> _Image:
    with opened_image(path) as file:
        if not is_dicom(file):
            return _Image(path, is_in_last_folder)
        with dicom_file(path, with_pixels=False) as content:
            tags = ("StudyInstanceUID", "PatientID", "PatientName", "ViewPosition")
            study, patient, name, position = (str(content.get(tag) or "") for tag in tags)
    return _Image(path, is_in_last_folder, study, patient or name, position)
