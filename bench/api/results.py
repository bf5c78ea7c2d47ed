"""Lists of result records."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from leaderboards.record import Record
from leaderboards.render import formats
from leaderboards.rows import Row, make_boards
from leaderboards.search import find_records
from leaderboards.tables import ranking
from leaderboards.tables.table import Table
from metrics.base.errors import InputError

Paths = str | Path | Iterable[str | Path]


class Results(list[Record]):
    """A list with one `Record` for each run. Printed, it is the table that its command shows."""

    def __init__(
        self,
        records: Iterable[Record],
        tables: Sequence[Table] = (),
        file: Path | None = None,
        trials: Sequence[Record] = (),
    ) -> None:
        super().__init__(records)
        self.trials = Results(trials) if trials else list[Record]()
        """After a sweep, every trial's records on the validation split."""
        self._tables, self.file = tables, file
        """The Markdown file that the table was written to, if it was."""

    def __str__(self) -> str:
        tables = self._tables or [ranking.ranking(board) for board in make_boards(self)]
        return "\n".join(map(formats.plain, tables))

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each record, and a column for each score and for each
        setting that was changed. It needs the pandas extra."""
        try:
            import pandas
        except ImportError as error:
            raise InputError("a DataFrame needs the pandas extra: pip install pandas") from error
        return pandas.DataFrame([_flat(record) for record in self])


def _flat(record: Record) -> dict[str, Any]:
    trained_on = record.trained_on
    facts = {
        "method": record.method,
        "seed": record.seed,
        "preset": record.preset,
        "dataset": record.dataset.name,
        "split": record.dataset.split,
        "folds": record.dataset.folds,
        "trained_on": trained_on and (trained_on.source or trained_on.name),
        "saw_text": bool(Row("", (record,)).texts_seen),
        "pretrained_on_these": bool(record.pretrained_on_these),
        "experiment": record.experiment,
        "signature": record.signature,
        "distinct_reports": record.distinct_reports,
    }
    scores = {name: record.value(name) for name in record.metrics}
    return facts | {f"set.{key}": value for key, value in record.overrides.items()} | scores


class RunsFailed(RuntimeError):
    """Some runs failed, and the others went on. `results` has those, and `errors` the failures."""

    def __init__(self, errors: Sequence[Exception], results: Results) -> None:
        self.errors, self.results = list(errors), results
        finished = len(results.trials or results)
        self.summary = f"{len(errors)} of {len(errors) + finished} runs failed"
        super().__init__(f"{self.summary}; the first: {errors[0]}")


def checked(outcomes: Sequence[Record | Exception], results: Results) -> Results:
    """`results`, or `RunsFailed` with them if any outcome is a failure."""
    if errors := [outcome for outcome in outcomes if isinstance(outcome, Exception)]:
        raise RunsFailed(errors, results) from errors[0]
    return results


def as_paths(paths: Paths) -> list[Path]:
    return [
        Path(path).expanduser() for path in ([paths] if isinstance(paths, str | Path) else paths)
    ]


def read_results(paths: Paths = "runs") -> Results:
    """The records at or under one path or several. Copies of a run count once."""
    return Results(find_records(as_paths(paths)).values())
