"""Lists of result records."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bench.report.publish import write_markdown
from leaderboards.record import Record
from leaderboards.render import formats
from leaderboards.rows import Board, Row, make_boards
from leaderboards.tables import ranking
from leaderboards.tables.findings import by_finding
from leaderboards.tables.table import Table
from metrics.base.errors import InputError

_log = logging.getLogger(__name__)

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
        tables = self._tables or [t for board in make_boards(self) for t in _tables(board)]
        return "\n".join(map(formats.plain, tables))

    def to_dataframe(self) -> Any:
        """A pandas DataFrame with a row for each record, and a column for each score and for each
        setting that was changed. It needs the pandas extra."""
        try:
            import pandas
        except ImportError as error:
            raise InputError("a DataFrame needs the pandas extra: pip install pandas") from error
        return pandas.DataFrame([_flat(record) for record in self])


def _tables(board: Board, further: Sequence[Table] = ()) -> list[Table]:
    return list(filter(None, [ranking.ranking(board), *further, by_finding(board)]))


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


def ranked(outcomes: Sequence[Record | Exception], out: Path) -> Results:
    """After `run`: write the leaderboard of `out`, and give the runs' records with their tables."""
    done = [outcome for outcome in outcomes if isinstance(outcome, Record)]
    if not done or done[0].dataset.split == "val":
        return checked(outcomes, Results(done))
    everything, signatures = write_markdown(out), {record.signature for record in done}
    _note_other_seeds(done, everything)
    boards = [board for board in make_boards(everything) if board.signature in signatures]
    tables = [t for board in boards for t in _tables(board, ranking.further_scores(board))]
    return checked(outcomes, Results(done, tables, out / "leaderboard.md"))


def _note_other_seeds(done: Sequence[Record], everything: Sequence[Record]) -> None:
    """Say so where a row lacks seeds that were trained, since they were scored in another way."""
    for record in {record.experiment: record for record in done}.values():
        same = [
            r
            for r in everything
            if (r.experiment, r.dataset) == (record.experiment, record.dataset)
        ]
        shown = {r.seed for r in same if r.signature == record.signature}
        if others := sorted({r.seed or 0 for r in same if r.seed not in shown}):
            _log.warning(
                f"{record.method} also has seeds that were scored in another way, and stand in a "
                f"table of their own; add {','.join(map(str, others))} to --seeds to rescore them"
            )
