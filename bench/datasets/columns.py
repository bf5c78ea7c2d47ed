"""The sections, indications, views and dates in the further columns of a user's own data."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench.datasets import dates, views
from bench.datasets.indications import safe_indication
from bench.datasets.samples import Sample
from bench.datasets.targets import target, with_text
from metrics.base.errors import InputError, first_few
from metrics.base.files import MAX_CHARACTERS
from metrics.readers.delimited import column_key

_log = logging.getLogger(__name__)

SECTIONS = ("findings", "impression")
_NAMES = {
    "findings": ("findings",),
    "impression": ("impression",),
    "indication": ("indication", "indications"),
    "view": views.COLUMNS,
    "date": ("date", "study_date", "studydate"),
}
_BETWEEN_VIEWS = re.compile(r"[;|+,\n]")


def with_context(
    splits: Mapping[str, Sequence[Sample]], sections: str, frontal_first: bool, origin: Path
) -> Mapping[str, Sequence[Sample]]:
    """The samples with what their attributes say. The sections are attributes no longer.

    `sections` may be "report": the samples' own text, or where none has any, the first section.
    """
    every = [row for rows in splits.values() for row in rows]
    written_keys = dict.fromkeys(key for row in every for key in row.attributes)
    present = {column_key(key): key for key in written_keys}
    keys = {
        field: next((present[name] for name in names if name in present), "")
        for field, names in _NAMES.items()
    }
    if sections == "report" and not any(row.report for row in every):
        sections = next(filter(keys.get, SECTIONS), sections)
        if sections == "impression":
            _log.info(f"{origin} has no report and no findings, so the impression is the target")
    for field in (*sections.split("+"), *(["view"] if frontal_first else [])):
        if field != "report" and not keys[field]:
            raise InputError(f"{origin} has no {field} column, which the dataset's options need")
    if not any(keys.values()):
        return splits
    order = _dates((row.attributes.get(keys["date"], "") for row in every), origin)
    own_text = {keys[field] for field in SECTIONS}
    uneven, quoting = [], []

    def completed(row: Sample) -> Sample:
        findings, impression, written, view, date = (
            row.attributes.get(key, "") if key else "" for key in keys.values()
        )
        if len(written) > MAX_CHARACTERS:
            raise InputError(
                f"{origin}: the indication of {row.id!r} is over the "
                f"{MAX_CHARACTERS:,} character limit"
            )
        indication = safe_indication(written, row.report, findings, impression)
        if indication.split() != written.split() and any(map(str.isalnum, written)):
            quoting.append(row.id)
        positions = tuple(part.strip(" '\"[]") for part in _BETWEEN_VIEWS.split(view))
        if any(positions) and len(positions) != len(row.images):
            uneven.append(row.id)
        row = row._replace(
            report=row.report if sections == "report" else target(findings, impression, sections),
            attributes={k: text for k, text in row.attributes.items() if k not in own_text},
            positions=positions if any(positions) and len(positions) == len(row.images) else (),
            indication=indication,
            date=order.get(date, ""),
        )
        return views.frontal_first(row) if frontal_first else row

    done = {name: list(map(completed, rows)) for name, rows in splits.items()}
    if uneven:
        fault = f"{origin}: {len(uneven):,} studies have not one view for each image"
        if frontal_first:
            raise InputError(f"{fault}, which frontal_first needs: {first_few(uneven)}")
        _log.warning(f"{fault}, so their views are not used: {first_few(uneven)}")
    if frontal_first and not any(
        views.is_frontal(view) for rows in done.values() for row in rows for view in row.positions
    ):
        raise InputError(f"{origin} has no view called PA, AP or frontal, for frontal_first")
    if quoting:
        _log.warning(
            f"{origin}: {len(quoting):,} indications run into their study's own report or quote "
            f"it, so they are cut or left out: {first_few(quoting)}"
        )
    if sections == "report":
        return done
    texts = ((r.id, [r.report, *(r.attributes.get(key, "") for key in own_text)]) for r in every)
    if bare := [name for name, own in texts if not any(map(str.strip, own))]:
        raise InputError(f"{origin}: {len(bare)} studies have no report: {first_few(bare)}")
    return with_text(done, sections, origin)


def _dates(written: Iterable[str], origin: Path) -> dict[str, str]:
    try:
        return dates.sortable(written)
    except ValueError as error:
        _log.warning(f"{origin}: the dates are not used to find prior studies, since {error}")
        return {}
