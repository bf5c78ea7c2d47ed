"""Systems, each with its seeds, tested against a baseline."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from bench.runs.folder import RunFolder
from bench.scoring import Reports, Request, Scoring, plain, run_folder
from leaderboards.record import DatasetInfo, Record
from leaderboards.rows import Row, dataset_title, label
from leaderboards.tables import summary
from leaderboards.tables.slices import slice_difference_tables
from leaderboards.tables.table import Table, one_seed_note
from metrics.base.errors import InputError, repeated
from metrics.base.settings import split_list
from metrics.core.scores import Difference, SliceDifference
from metrics.references import By

_log = logging.getLogger(__name__)

Side = str | Path | Sequence[str | Path] | Sequence[Sequence[str]]
"""One system as a user names it, or a folder that holds the runs of several."""


@dataclass(frozen=True)
class Comparison:
    """Each system against the baseline. It prints as the command's tables."""

    signature: str
    dataset: dict[str, Any]
    inputs: dict[str, Any] = field(repr=False)
    """What was read, and how it was matched."""
    baseline: str
    differences: list[Difference]
    slices: list[SliceDifference]
    notes: list[str] = field(repr=False)
    """What the verdicts are about, and what would give those that are missing."""
    tables: list[Table] = field(repr=False)

    def __str__(self) -> str:
        return plain(self.tables)

    def as_json(self) -> dict[str, Any]:
        slices: dict[tuple[str, str], dict[str, Any]] = {}
        for row in self.slices:
            new = {"by": row.by, "name": row.slice, "samples": row.samples, "metrics": {}}
            own = {k: v for k, v in asdict(row).items() if k not in ("by", "slice", "samples")}
            metrics = slices.setdefault((row.by, row.slice), new)["metrics"]
            metrics.setdefault(row.metric, []).append(own)
        found = {key: value for key, value in vars(self).items() if key != "tables"}
        differences = [asdict(row) for row in self.differences]
        return found | {"differences": differences, "slices": list(slices.values())}


@dataclass(frozen=True)
class System:
    name: str
    seeds: list[Reports]
    records: tuple[Record, ...] = ()
    """One for each seed, if those are run folders."""

    @property
    def folder(self) -> Path:
        return cast(Path, self.seeds[0])

    @property
    def row(self) -> Row:
        return Row(self.name, self.records)

    @property
    def is_trained(self) -> bool:
        return self.row.is_trained if self.records else len(self.seeds) > 1

    @property
    def is_file(self) -> bool:
        return self.row.is_file if self.records else len(self.seeds) == 1


def compare(request: Request, sides: Sequence[Side] | Mapping[str, Side], by: By) -> Comparison:
    systems = find_systems(sides)
    if len(systems) < 2:
        raise InputError("compare needs at least two systems")
    every = [seed for system in systems for seed in system.seeds]
    scoring = Scoring(request, next(filter(run_folder, every), every[0]))
    baseline, *others = systems
    differences, sliced = scoring.scorer.compare_slices(
        _read(scoring, baseline), {system.name: _read(scoring, system) for system in others}, by
    )
    if not differences:
        metrics = ",".join(scoring.scorer.families)
        raise InputError(f"none of {metrics} can be computed here; `score` says why")

    notes = []
    if alone := [each.row for each in systems if each.is_trained and len(each.seeds) == 1]:
        notes.append(
            f"{one_seed_note(alone)} Then name all of the seeds, or the folder they are in."
        )
    if files := list(dict.fromkeys(each.name for each in systems if each.is_file)):
        notes.append(
            f"A verdict is about the very reports in {' and '.join(files)}, and not about a "
            "method, which would write others if it were trained again. To test a method, give "
            "its seeds as one system, as in a0.csv,a1.csv,a2.csv."
        )
    signature, title = scoring.scorer.signature, dataset_title(DatasetInfo(**scoring.dataset))
    shown = [*notes, *scoring.notes(), f"Signature: {signature}"]
    tables = summary.difference_tables(
        title, baseline.name, differences, scoring.scorer.outputs, shown
    )
    tables += slice_difference_tables(sliced)
    facts = (signature, scoring.dataset, scoring.inputs)
    return Comparison(*facts, baseline.name, differences, sliced, notes, tables)


def _read(scoring: Scoring, system: System) -> list[str] | list[list[str]]:
    """As `Scorer.compare` takes a system."""
    seeds = [scoring.read(seed)[0] for seed in system.seeds]
    if not system.records and len(set(map(tuple, seeds))) < len(seeds):
        raise InputError(
            f"two seeds of {system.name} hold the same reports, which would hide how much training "
            "varies; give each training run once"
        )
    return seeds if system.is_trained else seeds[0]


def find_systems(sides: Sequence[Side] | Mapping[str, Side]) -> list[System]:
    """The files of one side are the seeds of one system. Run folders are pooled by what their
    records say, across the sides too, unless those have names or that would leave one system."""
    if isinstance(sides, Mapping):
        return [_named(name, side) for name, side in sides.items()]
    given = [_systems(side, number) for number, side in enumerate(sides, 1)]
    systems = _pooled([system for side in given for system in side])
    if len(systems) == 1:
        systems = [system for side in given for system in _pooled(side)]
    shared = repeated(system.name for system in systems if system.records)
    return [
        replace(each, name=",".join(map(str, each.seeds))) if each.name in shared else each
        for each in systems
    ]


def _named(name: str, side: Side) -> System:
    system, *others = _pooled(_systems(side, 1))
    if others:
        raise InputError(f"{name} holds more than one system: {system.name} and {others[0].name}")
    return replace(system, name=name)


def _systems(side: Side, number: int) -> list[System]:
    """One for all of a side's files or lists, or one for each of its run folders."""
    items: list[Any] = [side] if isinstance(side, str | Path) else list(side)
    if not items:
        raise InputError(f"system {number} is an empty list")
    if all(isinstance(item, list | tuple) for item in items):
        return [System(f"system {number}", [list(item) for item in items])]
    is_path = isinstance(side, str) or isinstance(items[0], Path) or os.path.exists(str(items[0]))  # noqa: PTH110
    if not is_path:
        return [System(f"system {number}", [items])]
    paths = [path for item in items for path in _paths(str(item))]
    name = ",".join(map(str, items))
    if not any(path.is_dir() for path in paths):
        return [System(name, list(paths))]
    if not all(path.is_dir() for path in paths):
        raise InputError(f"{name} names both files and folders; a system's seeds are of one kind")
    return [system for path in paths for system in _runs(path)]


def _paths(text: str) -> list[Path]:
    """A path as it stands; or several, divided by commas or matched by wildcards."""
    if os.path.exists(path := Path(text).expanduser()):  # noqa: PTH110 (it may be too long a name)
        return [path]
    if "," in text:
        return [path for part in split_list(text) for path in _paths(part)]
    return [Path(name) for name in sorted(glob.glob(str(path)))] or [path]  # noqa: PTH207


def _runs(path: Path) -> list[System]:
    """A run folder, or those in a folder. A single fold counts only where it is named itself."""
    if record := RunFolder(path).record():
        return [System(str(path), [path], (record,))]
    found = []
    for inside in map(RunFolder, sorted(path.glob("*/"))):
        if (record := inside.record()) and inside.predictions.exists() and not record.dataset.fold:
            found.append(System(label(record), [inside.path], (record,)))
        elif not record and inside.config.exists():
            _log.warning(f"{inside.path} has not finished, so it is left out")
    if not found:
        raise InputError(
            f"{path} is not the folder of a finished run, and holds none with its predictions; "
            f"for files in it, give a pattern such as '{path / '*.csv'}'"
        )
    return found


def _pooled(systems: Sequence[System]) -> list[System]:
    """The runs of one experiment as one system. Where it has a seed twice, as from two machines,
    the runs in each folder are a system of their own."""
    runs = {system.folder.resolve(): system.records[0] for system in systems if system.records}
    seeds = Counter((record.experiment, record.seed) for record in runs.values())
    twice = {experiment for (experiment, _), count in seeds.items() if count > 1}
    groups: dict[object, dict[object, System]] = {}
    for place, system in enumerate(systems):
        if system.records:
            path, experiment = system.folder.resolve(), system.records[0].experiment
            groups.setdefault((experiment, experiment in twice and path.parent), {})[path] = system
        else:
            groups[place] = {place: system}
    return [_joined(list(group.values())) for group in groups.values()]


def _joined(runs: Sequence[System]) -> System:
    if len(runs) == 1:
        return runs[0]
    records = tuple(run.records[0] for run in runs)
    return System(label(records[0]), [run.folder for run in runs], records)
