"""IU-Xray as R2Gen, NLM and Kaggle lay it out: the same split, text and views from each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from bench.datasets.annotation import FILE_NAME, read_annotation
from bench.datasets.dataset import Dataset
from bench.datasets.iu_xray import download
from bench.datasets.reader import DatasetReader, Source
from bench.datasets.samples import Sample
from bench.datasets.search import locate
from bench.datasets.tables import read_columns
from metrics.base.errors import InputError, first_few, one_line
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.core.signature import fingerprint
from metrics.text.protocols import IU_XRAY

_FINGERPRINTS = {
    "train": "8bcd17c10a95a023d3826f18466870b9640788c78d3cba29fc168608e3ba5533",
    "val": "5899d8d7497f958e1f4a07eab4aa6821f85bf61c4116935e4e5d916104e2043f",
    "test": "5a1ffae1cceeaad4f2aa1d3e8ce835fe7c995cd432728ef81a483ab44e83b42c",
}
_NLM = (download.REPORTS.name, "ecgen-radiology")
_KAGGLE = "indiana_reports.csv"
_MARKS = (*_NLM, _KAGGLE)

Studies = dict[str, tuple[str, list[str]]]
"""By study number: the findings, and the image names in order."""


@dataclass(frozen=True)
class IuXrayOptions(Config):
    split_file: str = setting(
        "", "R2Gen's annotation.json, for a layout that comes with no split", file=True
    )


class IuXray(DatasetReader):
    """IU-Xray in R2Gen's, NLM's or Kaggle's layout; downloaded if there is no --data."""

    Options = IuXrayOptions
    text = IU_XRAY

    @classmethod
    def recognise(cls, source: Source) -> bool:
        if _is_r2gens(source) and (first := source.first_annotated):
            return bool(re.match(r"CXR\d+_", first.id))
        if source.path.is_file():
            return source.path.name in _MARKS
        return locate(source.path, *_MARKS) is not None

    def load(self, source: Source) -> Dataset:
        if _is_r2gens(source) and (file := source.annotation_file):
            self.refuse_options(file)
            return self._with_patients(source.annotation, file.parent / "images", file)
        if (reports := locate(source.folder, *_MARKS)) is None:
            raise InputError(
                f"{source.folder} has no {FILE_NAME}, and neither NLM's reports nor Kaggle's"
            )
        return self._from_sources(reports, source.folder)

    def load_without_data(self) -> Dataset:
        return self._from_sources(download.fetch(download.REPORTS, download.default_folder()), None)

    def _from_sources(self, reports: Path, root: Path | None) -> Dataset:
        """NLM's or Kaggle's files under `root`; without one, NLM's are downloaded as needed."""
        named = self.options.split_file
        split_file = Path(named).expanduser() if named else root and locate(root, FILE_NAME)
        split = read_annotation(
            split_file or download.fetch(download.SPLIT, download.default_folder())
        )
        studies = _kaggle(reports) if reports.name == _KAGGLE else _nlm(reports)

        numbers = {s.id: re.sub(r"^CXR|_.*", "", s.id) for rows in split.values() for s in rows}
        if absent := [name for name, number in numbers.items() if number not in studies]:
            raise InputError(
                f"{reports} lacks {len(absent)} of the split's studies: {first_few(absent)}"
            )
        samples = {
            name: [Sample(row.id, *studies[numbers[row.id]]) for row in rows]
            for name, rows in split.items()
        }
        kind = "*_IM-*.dcm.png" if reports.name == _KAGGLE else "CXR*_IM-*.png"
        return self._with_patients(samples, lambda: _image_folder(root, kind), reports)

    def _with_patients(
        self, samples: dict[str, list[Sample]], images: Path | Callable[[], Path], origin: Path
    ) -> Dataset:
        # The collection has one study of each patient.
        samples = {name: [s._replace(patient=s.id) for s in rows] for name, rows in samples.items()}
        dataset = self.dataset(samples, images, origin=origin, max_views=2)
        standard = all(fingerprint(s.ids) == _FINGERPRINTS[n] for n, s in dataset.splits.items())
        return replace(dataset, standard_split=standard)


def _is_r2gens(source: Source) -> bool:
    """An annotation file may be there only to give NLM's or Kaggle's files their split."""
    file, folder = source.annotation_file, source.path
    if file is None:
        return False
    return file.parent != folder or any(folder.glob("images/*/0.*")) or not locate(folder, *_MARKS)


def _image_folder(root: Path | None, kind: str) -> Path:
    fetched = download.default_folder()
    if root is None:
        return download.fetch_images(fetched)
    if image := locate(root, kind):
        return image.parent
    if archive := locate(root, download.IMAGES.name):  # into the cache: `root` may be read-only
        stamp = digest(str(archive.resolve()), archive.stat().st_size, archive.stat().st_mtime_ns)
        return download.unpack_images(archive, fetched.with_name(f"iu_xray-{stamp[:12]}"))
    raise InputError(f"{root} has neither images named like {kind} nor {download.IMAGES.name}")


def _nlm(source: Path) -> Studies:
    files: Iterable[tuple[str, Path | IO[bytes]]]
    if source.is_dir():
        files = ((path.name, path) for path in source.glob("[!.]*.xml"))
    else:
        files = download.members(source, ".xml")
    studies = {}
    for name, file in files:
        try:
            tree = ElementTree.parse(file)
        except (ElementTree.ParseError, EOFError) as error:
            raise InputError(f"{source}: {name} is damaged: {one_line(error)}") from error
        studies[name.removesuffix(".xml")] = (
            tree.findtext(".//AbstractText[@Label='FINDINGS']") or "",
            [f"{image.get('id')}.png" for image in tree.iter("parentImage")],
        )
    return studies


def _kaggle(reports: Path) -> Studies:
    images = defaultdict(list)
    projections = reports.with_name("indiana_projections.csv")
    for number, name in read_columns(projections, ["uid", "filename"]):
        images[number].append(name)
    # Sorted names are in NLM's order; the table itself puts the frontal view first.
    rows = read_columns(reports, ["uid", "findings"])
    return {number: (findings, sorted(images[number])) for number, findings in rows}
