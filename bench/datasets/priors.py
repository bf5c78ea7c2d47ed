"""Which study came before which. Where the dates leave any doubt, neither did."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.datasets.dataset import Split
from metrics.base.errors import InputError

_YEAR_FIRST = re.compile(r"\d+|\d{4}[-\d/.:+ TZ]*")  # or a plain count of the patient's studies
_WHOLE_PARTS = 4  # year, month, day and hour; a fraction of a second may have any length


class Earlier(NamedTuple):
    studies: int
    """How many of the patient's studies are strictly earlier."""
    source: int
    """Which split the latest of them lies in."""
    rows: list[int]
    """Its rows there."""


@dataclass
class _Study:
    dates: list[str] = field(default_factory=list)
    rows: dict[int, list[int]] = field(default_factory=dict)


def earlier_studies(splits: Sequence[Split]) -> dict[int, Earlier]:
    """For each row of the first split that has one, its latest earlier study in any of them."""
    patients: dict[str, dict[str, _Study]] = defaultdict(lambda: defaultdict(_Study))
    for source, split in enumerate(splits):
        known = zip(split.patients or (), split.study_ids, split.dates or (), strict=False)
        for row, (patient, name, date) in enumerate(known):
            if date:
                patients[patient][name].dates.append(_sortable(date))
                patients[patient][name].rows.setdefault(source, []).append(row)
    found: dict[int, Earlier] = {}
    for studies in patients.values():
        _require_one_form([date for study in studies.values() for date in study.dates])
        # By name within a date, so that the order of the file decides nothing.
        ordered = sorted((max(study.dates), name) for name, study in studies.items())
        for study in (study for study in studies.values() if 0 in study.rows):
            start = min(study.dates)
            # A day is not earlier than an hour of that day.
            if names := [
                name for end, name in ordered if end < start and not start.startswith(end)
            ]:
                source, rows = next(iter(studies[names[-1]].rows.items()))
                found |= dict.fromkeys(study.rows[0], Earlier(len(names), source, rows))
    return found


def _sortable(date: str) -> str:
    if not _YEAR_FIRST.fullmatch(date.strip()):
        raise InputError(f"the date {date!r} cannot be put in order; write it as 2020-01-31")
    return "-".join(re.findall(r"\d+", date))


def _require_one_form(dates: Sequence[str]) -> None:
    """As text, 2020-10-1 would come before 2020-9-1, and a later report would be handed over."""
    forms = {tuple(map(len, date.split("-")[:_WHOLE_PARTS])): date for date in dates}
    longest = max(forms, key=len)
    for form, date in forms.items():
        if form != longest[: len(form)]:
            raise InputError(
                f"one patient's dates {date!r} and {forms[longest]!r} cannot be put in order; "
                "write them with the same number of digits, as in 2020-01-31"
            )
