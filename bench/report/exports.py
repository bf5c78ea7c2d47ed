"""Files for use elsewhere: a run's reports as prose, and a paper's table."""

import csv
import io
import json
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.datasets.files import read_studies
from bench.runs.folder import RunFolder
from bench.runs.search import find_records
from leaderboards.render import formats, paper
from leaderboards.tables.paper import PaperTable, paper_table
from leaderboards.tables.paper_spec import TableSpec, read_spec
from methods.models.external import ANSWER
from metrics.base.errors import InputError, first_few
from metrics.base.storage import write_text
from metrics.core.prose import restore_prose
from metrics.readers.table import read_table


def export_reports(run: Path, file: Path, studies: Path | None = None) -> int:
    """Write the form that the file's suffix names, and return how many reports it has."""
    suffix = file.suffix.lower()
    if not (predictions := RunFolder(run).predictions).is_file():
        raise InputError(f"{run} is not the folder of a finished run: it has no {predictions.name}")
    if suffix not in (".csv", ".jsonl", ".json"):
        raise InputError(f"the name must end in .csv, .jsonl or .json, and {file.name} does not")
    if studies and suffix != ".json":
        raise InputError("--studies is for ReXrank's form, which is a .json file")
    if file.exists():
        raise InputError(f"{file} exists already; delete it, or choose another name")
    table = read_table(predictions)
    reports = dict(zip(table.ids("id"), map(restore_prose, table.texts(["report"])), strict=True))
    if suffix == ".csv":
        text = _as_csv(reports)
    elif suffix == ".jsonl":
        text = "".join(json.dumps({"id": i, "prediction": r}) + "\n" for i, r in reports.items())
    else:
        text = _as_rexrank(reports, studies)
    write_text(file, text)
    return len(reports)


def _as_csv(reports: Mapping[str, str]) -> str:
    # A space keeps a spreadsheet from running a cell as a formula, and changes no score.
    rows = [[f" {c}" if c.startswith(tuple("=+-@")) else c for c in r] for r in reports.items()]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([("id", "prediction"), *rows])
    return text.getvalue()


def _as_rexrank(reports: Mapping[str, str], file: Path | None) -> str:
    studies = dict(read_studies(file, dict)) if file else {name: {} for name in reports}
    if missing := [name for name in studies if name not in reports]:
        raise InputError(
            f"the run has no report for {len(missing):,} of the studies in {file}: "
            f"{first_few(missing)}; `evaluate` it on that file, and export the evaluation"
        )
    if extra := [name for name in reports if name not in studies]:
        raise InputError(f"{file} lacks {len(extra):,} of the run's studies: {first_few(extra)}")
    answered = {name: own | {ANSWER: reports[name]} for name, own in studies.items()}
    return json.dumps(answered, indent=2) + "\n"


@dataclass(frozen=True)
class WrittenTable:
    """A paper's table and its `files`. Printed, it is the table and the paragraph on its making."""

    table: PaperTable
    files: list[Path]

    def __str__(self) -> str:
        paragraph = textwrap.fill(formats.printable(self.table.paragraph), 100)
        return f"{formats.plain(paper.as_table(self.table))}\n{paragraph}"


def write_table(sources: Sequence[Path], out: Path | None, **changes: Any) -> WrittenTable:
    """`changes` that are not None replace the values of the TOML file among `sources`."""
    files = [path for path in sources if path.suffix.lower() == ".toml"]
    if len(files) > 1:
        raise InputError("table takes one TOML file at a time")
    changes["records"] = [str(path) for path in sources if path not in files] or None
    spec = read_spec(files[0]) if files else TableSpec()
    spec = replace(spec, **{key: value for key, value in changes.items() if value is not None})
    stem = files[0].with_suffix("") if files else Path("table")
    if not spec.records:
        raise InputError(f'{stem}.toml names no records; add records = ["runs"], or give a folder')
    made = paper_table(spec, find_records(map(Path, spec.records)).values())
    if out and out.is_dir():
        stem = out / stem.name
    elif out:
        stem = out.with_suffix("") if out.suffix in (".tex", ".md") else out
    written = {
        Path(f"{stem}.tex"): paper.latex(made),
        Path(f"{stem}-protocol.tex"): paper.latex_paragraph(made),
        Path(f"{stem}.md"): paper.markdown(made),
    }
    for path in written:
        if path.exists() and not paper.is_ours(path.read_bytes()):
            raise InputError(f"{path} was not written by this command; choose another --out")
    for path, text in written.items():
        write_text(path, paper.signed(text, path.suffix))
    return WrittenTable(made, list(written))
