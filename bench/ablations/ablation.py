"""Ablations, read from TOML, the experiments that their rows stand for, and running them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from bench.launch.schedule import launched, run_jobs
from bench.launch.setup import Setup
from bench.report import publish
from bench.report.results import Results, checked
from bench.runs.experiment import Experiment, assign_settings, configure
from bench.runs.job import make_job
from leaderboards.record import Record
from leaderboards.rows import Row
from leaderboards.tables.ablation import Ablation, Variant, make_plan
from methods.interface import PIXELS, Method
from methods.registry import Entry, find
from metrics.base import plugins
from metrics.base.errors import InputError, first_few, repeated, unknown
from metrics.base.files import read_toml
from metrics.base.storage import convert, digest
from metrics.registry import default_columns, split_specs

_FOLDER = Path(__file__).parent / "studies"
_FULL = {"dcl_base": "dcl", "kb_base": "kb_align"}
"""The methods that are only other settings of a full one."""


@dataclass(frozen=True)
class _File(Ablation):
    method: str = ""
    """With `set`, for every row."""
    set: dict[str, Any] = field(default_factory=dict)


def built_in_ablations() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def load_ablation(name: str | Path) -> Ablation:
    """A built-in ablation, or a TOML file."""
    path = built_in_ablations().get(str(name), Path(name))
    if path.suffix != ".toml" and not path.is_file():
        raise unknown("ablation", str(name), built_in_ablations())
    content = read_toml(path)
    try:
        return _ablation(path, content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _ablation(path: Path, content: dict[str, Any]) -> Ablation:
    _refuse_other_keys(content, [item.name for item in fields(_File) if item.name != "name"])
    if not content.get("rows"):
        raise InputError("an ablation needs at least one [[rows]] entry")
    named = {"name": path.stem, "title": path.stem} | content
    file, variants = convert(named, _File, "a value is missing or of the wrong kind"), []
    for number, (given, row) in enumerate(zip(content["rows"], file.rows, strict=True), 1):
        _refuse_other_keys(given, [item.name for item in fields(Variant)])
        method = row.method or file.method
        if not (row.name and method):
            raise InputError(f"row {number} needs a name and a method")
        if "allow_host" in file.set | row.set:
            raise InputError("allow_host is your consent, so give it as --set allow_host=HOST")
        if plugins.is_file_spec(method):  # relative to the file, not to us
            method = str(path.parent / Path(method).expanduser())
        for column in row.has:
            if column not in file.columns:
                raise unknown("column", column, file.columns)
        variants.append(replace(row, method=method, set=file.set | row.set))
    if twice := repeated(variant.name for variant in variants):
        raise InputError(f"row names are repeated: {first_few(twice)}")
    values: dict[str, Any] = {item.name: getattr(file, item.name) for item in fields(Ablation)}
    return replace(Ablation(**values), rows=variants)


def _refuse_other_keys(table: Mapping[str, Any], known: Sequence[str]) -> None:
    """Here and not in msgspec, so that a typing mistake gets a suggestion."""
    for key in table:
        if key not in known:
            raise unknown("key", key, known)


def for_subclass(
    ablation: Ablation, own: Entry, preset: str, dataset: str
) -> tuple[Ablation, list[Entry]]:
    """The ablation with `own` in each row whose method it derives from, and each row's method."""
    rows, entries = [], []
    for row in ablation.rows:
        entry, full = find(row.method), find(_FULL.get(row.method, row.method))
        if issubclass(own.cls, full.cls):
            usual, wanted = (each.cls.preset(preset, dataset) for each in (full, entry))
            changed = {key: value for key, value in wanted.items() if usual.get(key) != value}
            # The paper's figures are not this method's.
            row, entry = replace(row, method=own.name, set=changed | row.set, published=""), own
        rows.append(row)
        entries.append(entry)
    if own not in entries:
        names = " or ".join(dict.fromkeys(entry.name for entry in entries))
        raise InputError(f"{ablation.name} needs a subclass of {names}, and {own.name} is not one")
    for base, name in _FULL.items():
        if issubclass(own.cls, find(base).cls):
            raise InputError(
                f"{own.name} has no parts to remove; derive it from {name}, not {base}"
            )
    name, title = f"{ablation.name}-{own.name}", f"{ablation.title}, in {own.name}"
    return replace(ablation, name=name, title=title, rows=rows), entries


def plan_ablation(
    ablation: Ablation,
    entries: Sequence[Entry],
    preset: str,
    dataset: str,
    changes: Mapping[str, Mapping[str, Any]],
) -> list[Experiment | None]:
    """Each row's experiment, or None where the preset has nothing for the row to drop."""
    plan: list[Experiment | None] = []
    for variant, entry in zip(ablation.rows, entries, strict=True):
        before = asdict(configure(entry, preset, dataset, changes[entry.name]).config)
        experiment = configure(entry, preset, dataset, {**changes[entry.name], **variant.set})
        for key in variant.needs:
            if key not in before:
                raise unknown("setting", key, before)
        plan.append(experiment if all(before[key] for key in variant.needs) else None)
    if not any(plan):
        raise InputError(f"no row of {ablation.name} applies at preset {preset}")
    return plan


def _also_scoring(setup: Setup, metric: str) -> Setup:
    scoring = setup.workspace.scoring
    asked = split_specs(scoring.metrics) if isinstance(scoring.metrics, str) else scoring.metrics
    scoring = replace(scoring, metrics=[*asked, metric])
    return replace(setup, workspace=replace(setup.workspace, scoring=scoring))


def run_ablation(
    ablation: Ablation,
    setup: Setup,
    seeds: Sequence[int],
    settings: Mapping[str, Any],
    method: str | type[Method] | None = None,
) -> Results:
    """Run the rows that have no result yet, and write the table. `method` takes the place of
    the one that it derives from."""
    if "length_ratio" in ablation.metrics and "length_ratio" not in setup.workspace.test.outputs:
        setup = _also_scoring(setup, "length")
    workspace, entries = setup.workspace, [find(variant.method) for variant in ablation.rows]
    if method is not None:
        ablation, entries = for_subclass(
            ablation, find(method), setup.preset, workspace.dataset.name
        )
    changes, usual, outputs = (
        assign_settings(entries, settings),
        default_columns(),
        workspace.test.outputs,
    )
    for metric in ablation.metrics:
        if metric not in usual | outputs:
            raise unknown(f"metric in {ablation.name}:", metric, usual | outputs)
    extra = [name for name, column in outputs.items() if column.headline and name not in usual]
    ablation.metrics.extend(name for name in extra if name not in ablation.metrics)
    planned = plan_ablation(ablation, entries, setup.preset, workspace.dataset.name, changes)
    jobs = [make_job(workspace, each, seed) for seed in seeds for each in planned if each]
    with launched(setup, jobs) as leads:
        outcomes = run_jobs(setup, jobs) if leads else []

    done = [(job, o) for job, o in zip(jobs, outcomes, strict=False) if isinstance(o, Record)]
    if not done:
        return checked(outcomes, Results([]))
    rows: list[Row | str] = []
    for variant, experiment in zip(ablation.rows, planned, strict=True):
        if own := tuple(record for job, record in done if job.experiment is experiment):
            rows.append(Row(variant.name, own))
        else:
            rows.append("failed" if experiment else "not applicable")
    written = {key: str(value) for key, value in settings.items()}
    conditions = digest(
        workspace.data_digest(PIXELS), setup.preset, written, workspace.test.signature
    )
    records = [record for _, record in done]
    plan = make_plan(ablation, rows, written, conditions[:6])
    table, file = publish.write_new_ablation(workspace.out, plan, records)
    publish.write_markdown(workspace.out)
    return checked(outcomes, Results(records, [table], file))
