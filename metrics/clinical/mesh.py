"""The MeSH codes that NLM's coders gave to IU-Xray's reports, as eight of CheXpert's labels."""

import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from metrics.base.errors import InputError, one_line

ARCHIVES = (".tgz", ".tar.gz", ".tar")
# A code is a heading with its qualifiers, as in "Cardiac Shadow/enlarged/mild".
_CODES = {
    "Cardiomegaly": r"cardiomegaly|cardiac shadow/(.*/)?(enlarged|borderline)",
    "Edema": "pulmonary edema",
    "Consolidation": "consolidation",
    "Pneumonia": "pneumonia",
    "Atelectasis": "pulmonary atelectasis",
    "Pneumothorax": "(hydro|hemo)?pneumothorax",
    "Pleural Effusion": "pleural effusion",
    "Fracture": "fractures, bone",
}
CODED = tuple(_CODES)
_PATTERNS = [re.compile(rf"\s*({code})\s*(/|$)", re.IGNORECASE) for code in _CODES.values()]


def coded_labels(codes: Iterable[str]) -> tuple[float, ...]:
    """1 or 0 for each of `CODED`, from one study's codes."""
    codes = list(codes)
    return tuple(float(any(map(pattern.match, codes))) for pattern in _PATTERNS)


def study_number(name: str) -> str:
    """NLM's number for a study that R2Gen's split calls CXR2384_IM-0942."""
    found = re.match(r"(?:cxr)?(\d+)(?:_|\.0$|$)", name, re.IGNORECASE)
    return found[1] if found else name


def read_nlm(source: Path) -> Iterator[tuple[str, list[str]]]:
    """Each study's number and codes, from a folder or archive of NLM's XML reports."""
    for name, content in _files(source):
        try:
            tree = ElementTree.fromstring(content)
        except ElementTree.ParseError as error:
            raise InputError(f"{source}: {name} is damaged: {one_line(error)}") from error
        study = tree.find("uId")
        if study is None or tree.find("MeSH") is None:
            raise InputError(f"{source}: {name} is not one of NLM's reports with MeSH codes")
        # The "automatic" codes beside these were made by a program.
        yield study.get("id", ""), [code.text or "" for code in tree.iterfind("MeSH/major")]


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    try:
        if source.is_dir():
            yield from ((path.name, path.read_bytes()) for path in source.rglob("[!.]*.xml"))
            return
        with tarfile.open(source) as archive:
            for member in archive:
                path = PurePosixPath(member.name)
                if member.isfile() and path.match("[!.]*.xml"):
                    file = archive.extractfile(member)
                    yield path.name, file.read() if file else b""
    except (OSError, tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {source}: {one_line(error)}") from error
