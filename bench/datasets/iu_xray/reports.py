"""IU-Xray's whole reports and its view positions, from NLM's files or Kaggle's."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree import ElementTree

from bench.datasets.iu_xray import download
from bench.datasets.search import locate
from bench.datasets.tables import read_columns
from metrics.base.errors import InputError, one_line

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
