"""IU-Xray as R2Gen, NLM and Kaggle lay it out: the same split, text and views from each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

from bench.datasets import download
from bench.datasets.context import safe_indication
from bench.datasets.dataset import Dataset
from bench.datasets.files import locate, named_path, read_columns
from bench.datasets.reader import FILE_NAME, DatasetReader, Source, read_annotation
from bench.datasets.samples import (
    ABOUT_SECTIONS,
    Sample,
    Sections,
    frontal_first,
    target,
    with_images,
    with_text,
)
from metrics.base.errors import InputError, first_few, one_line
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.core.signature import fingerprint
from metrics.text.protocols import IU_XRAY

FINGERPRINTS = {
    "train": "8bcd17c10a95a023d3826f18466870b9640788c78d3cba29fc168608e3ba5533",
    "val": "5899d8d7497f958e1f4a07eab4aa6821f85bf61c4116935e4e5d916104e2043f",
    "test": "5a1ffae1cceeaad4f2aa1d3e8ce835fe7c995cd432728ef81a483ab44e83b42c",
}
_VIEWS = 2

Samples = dict[str, list[Sample]]

KAGGLE, PROJECTIONS = "indiana_reports.csv", "indiana_projections.csv"
MARKS = (download.REPORTS.name, "ecgen-radiology", KAGGLE)
"""The names that the reports may have, the preferred first."""
WITHOUT_SECOND_IMAGE_AT_KAGGLE = ("2084", "3809")

_SPREADSHEET_ERROR = "#NAME?"  # what became of Kaggle's indications that began with + or -


class Report(NamedTuple):
    findings: str
    impression: str
    indication: str
    images: list[str]
    """Their file names, in NLM's order."""


@dataclass(frozen=True)
class IuXrayOptions(Config):
    split_file: str = setting(
        "", "R2Gen's annotation.json, for a layout that comes with no split", file=True
    )
    reports: str = setting(
        "", "NLM's reports or Kaggle's tables, or their folder, if they lie elsewhere", file=True
    )
    sections: Sections = setting("findings", ABOUT_SECTIONS)
    frontal_first: bool = setting(False, f"put the frontal image first; needs {PROJECTIONS}")


class IuXray(DatasetReader):
    """IU-Xray in R2Gen's, NLM's or Kaggle's layout; downloaded if there is no --data."""

    Options = IuXrayOptions
    text = IU_XRAY

    @classmethod
    def recognise(cls, source: Source) -> bool:
        if _is_r2gens(source) and (first := source.first_annotated):
            return bool(re.match(r"CXR\d+_", first.id))
        if source.path.is_file():
            return source.path.name in MARKS
        return locate(source.path, *MARKS) is not None

    def load(self, source: Source) -> Dataset:
        if _is_r2gens(source) and (file := source.annotation_file):
            return self._from_r2gens(source.annotation, file)
        if (reports := locate(source.folder, *MARKS) or self._named_reports()) is None:
            raise InputError(
                f"{source.folder} has no {FILE_NAME}, and neither NLM's reports nor Kaggle's"
            )
        return self._from_sources(reports, source.folder)

    def load_without_data(self) -> Dataset:
        return self._from_sources(download.fetch(download.REPORTS, download.default_folder()), None)

    def _named_reports(self) -> Path | None:
        if (path := named_path(self.options, "reports")) is None:
            return None
        if path.is_file() or any(path.glob("*.xml")):
            return path
        if (found := locate(path, *MARKS)) is None:
            raise InputError(f"{path} has neither NLM's reports nor Kaggle's: {first_few(MARKS)}")
        return found

    def _positions(self, *folders: Path) -> dict[str, str]:
        if named := named_path(self.options, "reports"):
            folders = (Source(named).folder, *folders)
        return read_positions(*folders)

    def _from_r2gens(self, split: Samples, file: Path) -> Dataset:
        """R2Gen's files have the findings alone, and the rest comes from the whole reports."""
        self.refuse_options(file, "split_file")
        if source := self._named_reports() or locate(file.parent, *MARKS):
            reports, positions = _reports_of(split, source), self._positions(file.parent)

            def completed(row: Sample) -> Sample:
                report = reports[row.id]
                names = report.images
                if is_kaggles(source) and _number(row.id) in WITHOUT_SECOND_IMAGE_AT_KAGGLE:
                    names = names[:1]
                # R2Gen's 0.png and 1.png are a report's first two images.
                numbered = {str(place): name for place, name in enumerate(names)}
                own = [numbered.get(Path(image).stem, "") for image in row.images]
                return self._completed(row, report, own, positions)

            split = {name: list(map(completed, rows)) for name, rows in split.items()}
        elif self.options.sections != "findings":
            raise InputError(
                f"{file} has the findings alone; for the impression, add reports=PATH to "
                f"--dataset, which names NLM's {download.REPORTS.name} or Kaggle's tables"
            )
        return self._dataset(split, file.parent / "images", file)

    def _from_sources(self, source: Path, root: Path | None) -> Dataset:
        """NLM's or Kaggle's files under `root`; without one, NLM's are downloaded as needed."""
        split_file = named_path(self.options, "split_file") or (root and locate(root, FILE_NAME))
        split = read_annotation(
            split_file or download.fetch(download.SPLIT, download.default_folder())
        )
        reports, positions = _reports_of(split, source), self._positions(root or source.parent)

        def sample(name: str) -> Sample:
            report = reports[name]
            row = Sample(name, report.findings, report.images)
            return self._completed(row, report, report.images, positions)

        samples = {name: [sample(row.id) for row in rows] for name, rows in split.items()}
        kind = "*_IM-*.dcm.png" if is_kaggles(source) else "CXR*_IM-*.png"
        return self._dataset(samples, lambda: _image_folder(root, kind), source)

    def _completed(
        self, row: Sample, report: Report, names: list[str], positions: Mapping[str, str]
    ) -> Sample:
        """`names` are the original names of the row's images."""
        findings, impression, sections = report.findings, report.impression, self.options.sections
        own = tuple(positions.get(image_key(name), "") for name in names)
        return row._replace(
            report=row.report if sections == "findings" else target(findings, impression, sections),
            indication=safe_indication(report.indication, findings, impression),
            positions=own if any(own) else (),
        )

    def _dataset(
        self, samples: Samples, images: Path | Callable[[], Path], origin: Path
    ) -> Dataset:
        options = self.options
        if options.frontal_first and not any(s.positions for r in samples.values() for s in r):
            raise InputError(
                f"frontal_first needs the view positions in Kaggle's {PROJECTIONS}; put it beside "
                "the reports, and if those lie elsewhere, add reports=FOLDER to --dataset"
            )

        def arranged(row: Sample) -> Sample:
            # Cut before they are ordered, since R2Gen's layout has no third image to offer.
            row = with_images(row, range(min(len(row.images), _VIEWS)))
            row = frontal_first(row) if options.frontal_first else row
            if row.positions:
                row = row._replace(attributes={"view": "+".join(row.positions), **row.attributes})
            return row._replace(patient=row.id)  # the collection has one study of each patient

        samples = {name: list(map(arranged, rows)) for name, rows in samples.items()}
        kept = samples
        if options.sections != "findings":
            kept = with_text(samples, options.sections, origin)
        dataset = self.dataset(kept, images, origin=origin)
        # A few training studies have no impression. The others are scored, so they must be whole.
        ids = {name: split.ids for name, split in dataset.splits.items()}
        if "train" in ids:
            ids["train"] = [row.id for row in samples["train"]]
        standard = all(fingerprint(own) == FINGERPRINTS[name] for name, own in ids.items())
        return replace(dataset, standard_split=standard)


def _number(study: str) -> str:
    return re.sub(r"^CXR|_.*", "", study)


def _reports_of(split: Samples, source: Path) -> dict[str, Report]:
    """By the split's ids."""
    reports = read_reports(source)
    numbers = {row.id: _number(row.id) for rows in split.values() for row in rows}
    if absent := [name for name, number in numbers.items() if number not in reports]:
        raise InputError(
            f"{source} lacks {len(absent)} of the split's studies: {first_few(absent)}"
        )
    return {name: reports[number] for name, number in numbers.items()}


def _is_r2gens(source: Source) -> bool:
    """An annotation file may be there only to give NLM's or Kaggle's files their split."""
    file, folder = source.annotation_file, source.path
    if file is None:
        return False
    return file.parent != folder or any(folder.glob("images/*/0.*")) or not locate(folder, *MARKS)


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


def read_reports(source: Path) -> dict[str, Report]:
    """By study number."""
    return _kaggle(source) if is_kaggles(source) else _nlm(source)


def is_kaggles(source: Path) -> bool:
    return source.suffix.lower() == ".csv"


def read_positions(*folders: Path) -> dict[str, str]:
    """Frontal or Lateral by `image_key`, if Kaggle's table is in one of `folders`."""
    table = next(filter(None, (locate(folder, PROJECTIONS) for folder in folders)), None)
    rows = read_columns(table, ["filename", "projection"]) if table else []
    return {image_key(name): position for name, position in rows}


def image_key(name: str) -> str:
    """The same for NLM's name of an image and for Kaggle's. NLM has study 1 as CXR1_1_IM."""
    parts = name.removeprefix("CXR").partition(".")[0].split("_")
    return f"{parts[0]}_{parts[-1]}"


def _nlm(source: Path) -> dict[str, Report]:
    files: Iterable[tuple[str, Path | IO[bytes]]]
    if source.is_dir():
        files = ((path.name, path) for path in source.glob("[!.]*.xml"))
    else:
        files = download.members(source, ".xml")
    reports = {}
    for name, file in files:
        try:
            tree = ElementTree.parse(file)
        except (ElementTree.ParseError, EOFError) as error:
            raise InputError(f"{source}: {name} is damaged: {one_line(error)}") from error
        texts = {part.get("Label"): part.text or "" for part in tree.iter("AbstractText")}
        reports[name.removesuffix(".xml")] = Report(
            texts.get("FINDINGS", ""),
            texts.get("IMPRESSION", ""),
            texts.get("INDICATION", ""),
            [f"{image.get('id')}.png" for image in tree.iter("parentImage")],
        )
    return reports


def _kaggle(table: Path) -> dict[str, Report]:
    images = defaultdict(list)
    for number, name in read_columns(table.with_name(PROJECTIONS), ["uid", "filename"]):
        images[number].append(name)
    rows = read_columns(table, ["uid", "findings"], optional=["impression", "indication"])
    # Sorted names are in NLM's order; the table itself puts the frontal view first.
    return {
        number: Report(
            findings, impression, indication.replace(_SPREADSHEET_ERROR, ""), sorted(images[number])
        )
        for number, findings, impression, indication in rows
    }
