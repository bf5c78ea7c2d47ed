"""A paper's table: the user's rows and columns with their marks, and a paragraph that says how the
numbers were made. Every fact is from the records."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from leaderboards.record import Record
from leaderboards.rows import Board, Row, Tests, against, all_columns, heading
from leaderboards.tables.paper_spec import (
    Quote,
    TableSpec,
    check_one_signature,
    measured_rows,
    quote,
)
from leaderboards.tables.table import mark_notes, marks, texts_seen, verdict_notes
from metrics.base.errors import InputError, repeated, unknown
from metrics.core.signature import parts
from metrics.registry import default_columns

BETTER, WORSE, QUOTED = "*", "°", "§"
_MISSING = "–"
_PROTOCOLS = {
    "r2gen": "R2Gen's cleaning, with references cut to length and rare words replaced",
    "r2gen-full": "R2Gen's cleaning, with whole references",
    "dcl": "the cleaning in DCL's released code",
    "coco": "the PTB tokenizer",
    "none": "splitting at whitespace alone",
}
_LABELERS = {
    "builtin": "the benchmark's rule-based labeler, which is neither CheXbert nor CheXpert's own",
    "chexbert": "CheXbert",
    "chexpert": "the official CheXpert labeler",
    "command": "an outside program",
    "csv": "a file of saved labels",
}


@dataclass(frozen=True)
class Entry:
    text: str
    spread: str = ""
    mark: str = ""
    bold: bool = False


@dataclass(frozen=True)
class PaperTable:
    spec: TableSpec
    caption: str
    headings: list[str]
    rows: list[list[Entry]]
    notes: list[str]
    paragraph: str
    signature: str


def paper_table(spec: TableSpec, records: Iterable[Record]) -> PaperTable:
    wanted = [row.method for row in spec.rows if row.method]
    found = measured_rows(records, wanted, spec.board)
    lines = _lines(spec, found)
    board = Board([line for line in lines if isinstance(line, Row)], "")
    quotes = [line for line in lines if isinstance(line, Quote)]
    metrics = _metrics(spec, board)
    reference = _reference(spec.reference, board.rows, found)
    tests = against(board.rows, reference, metrics) if reference else {}
    rows = [
        [_name(line), *(_entry(line, metric, board, tests, spec.digits) for metric in metrics)]
        for line in lines
    ]
    titles = {name: spec.headings.get(name) or heading(board.columns, name) for name in metrics}
    notes = []
    if any(len(row.records) > 1 for row in board.rows):
        notes.append("Mean ± SD over seeds.")
    deviations = [row.deviation(name) for row in board.rows for name in metrics]
    if any(each is not None and not round(each, spec.digits) for each in deviations):
        notes.append("An SD that rounds to zero is left out; such a score still varies by study.")
    if len(board.rows) > 1:
        notes.append("Bold is the best measured score.")
    if reference:
        notes.append(f"{BETTER} Significantly better and {WORSE} worse than {reference.label}.")
        notes += verdict_notes(tests, board.rows, titles.__getitem__)
    notes += mark_notes(board.rows)
    if quotes:
        sources = {q.source: [o.name for o in quotes if o.source == q.source] for q in quotes}
        listed = "; ".join(f"{', '.join(names)} from {source}" for source, names in sources.items())
        how = "not measured or cross-validated" if board.dataset.folds else "not measured"
        notes.append(f"{QUOTED} Quoted, {how} here: {listed}.")
    # A caption of the user's own must not hide that the data is synthetic or the split unusual.
    dataset = board.dataset
    if spec.caption and (dataset.synthetic or dataset.standard_split is False or dataset.folds):
        notes.append(f"On {board.title}.")
    return PaperTable(
        spec,
        spec.caption or f"Results on {board.title}.",
        ["Method", *titles.values()],
        rows,
        notes,
        paragraph(board, reference, tests, bool(quotes)),
        board.signature,
    )


def _lines(spec: TableSpec, found: Sequence[Row]) -> list[Row | Quote]:
    """In the user's order. If only quoted rows are named, every measured row follows them."""
    measured, dataset = iter(found), found[0].first.dataset.name
    lines: list[Row | Quote] = []
    for asked in spec.rows:
        if asked.method:
            row = next(measured)
            lines.append(replace(row, label=asked.name or row.label))
        else:
            lines.append(quote(asked, dataset))
    lines += measured
    if twice := repeated(line.label for line in lines if isinstance(line, Row)):
        raise InputError(f"two of the rows are called {twice[0]!r}")
    return lines


def _metrics(spec: TableSpec, board: Board) -> list[str]:
    known = all_columns(record for row in board.rows for record in row.records)
    titles = {column.title.lower(): name for name, column in known.items()}
    asked = [name if name in known else titles.get(name.lower(), name) for name in spec.columns]
    metrics = list(dict.fromkeys(asked)) or board.headline
    for name in (*metrics, *spec.headings):
        if name not in known:
            raise unknown("column", name, known)
    for name in (name for row in spec.rows for name in row.values):
        if name not in known | default_columns():
            raise unknown("score in values", name, known)
    for name in metrics:
        check_one_signature(board.rows, name)
    return metrics


def _reference(name: str, rows: Sequence[Row], found: Sequence[Row]) -> Row | None:
    """By its name in the table, or else by its label on the leaderboard."""
    if not name:
        return None
    choices = {old.label: row for old, row in zip(found, rows, strict=True)}
    choices |= {row.label: row for row in rows}
    if name not in choices:
        raise unknown("reference among the measured rows:", name, choices)
    return choices[name]


def _name(line: Row | Quote) -> Entry:
    if isinstance(line, Quote):
        return Entry(line.name, mark=QUOTED)
    return Entry(line.label, mark=marks(line))


def _entry(line: Row | Quote, metric: str, board: Board, tests: Tests, digits: int) -> Entry:
    value = line.values.get(metric) if isinstance(line, Quote) else line.mean(metric)
    if value is None:
        return Entry(_MISSING)
    text = f"{value:z.{digits}f}"
    if isinstance(line, Quote):
        return Entry(text)
    direction, deviation = board.direction(metric), line.deviation(metric)
    means = [mean for row in board.rows if (mean := row.mean(metric)) is not None]
    best = max(means, key=lambda mean: direction * mean)
    verdict = tests.get((line.label, metric))
    sign = direction * (verdict.sign or 0) if verdict else 0
    return Entry(
        text,
        f"{deviation:.{digits}f}" if deviation and round(deviation, digits) else "",
        {1: BETTER, 0: "", -1: WORSE}[sign],
        len(means) > 1 and text == f"{best:z.{digits}f}",
    )


def paragraph(board: Board, reference: Row | None, tests: Tests, has_quotes: bool) -> str:
    signed = parts(board.signature)
    protocol, labeler = signed.get("protocol", ""), signed.get("labeler", "")
    sentences = [
        f"Scores are on {board.rows[0].first.samples:,} reports of {board.title}.",
        f"Text metrics follow the {protocol} protocol ({_PROTOCOLS.get(protocol, 'unknown')}).",
        f"Findings are labelled by {labeler} "
        f"({_LABELERS.get(labeler.partition('-')[0], 'a plug-in')}), and uncertain findings count "
        f"as {'present' if signed.get('uncertain') == '1' else 'absent'}.",
    ]
    if "truth" in signed:
        sentences.append("The references' findings are taken from a file of labels instead.")
    if folds := board.dataset.folds:
        sentences.append(
            f"All of the dataset's studies were divided into {folds} folds, with each patient in "
            "one fold where patients are known. Each fold was predicted by a model that was "
            "trained and validated on the others, and a run's predictions were pooled and scored "
            "once. Resamples keep a known patient's studies together. "
            "The scores are not comparable with those on the dataset's test split."
        )
    sentences += _training(board.rows)
    tested = [metric for (_, metric), verdict in tests.items() if verdict.sign is not None]
    if reference and tested:
        resamples = reference.first.resampled(tested[0])
        assert resamples is not None
        sentences.append(
            f"Each row is tested against {reference.label} by a two-sided Welch-Satterthwaite t "
            f"test. Its variance is that of the paired difference over {len(resamples):,} "
            "bootstrap resamples of the studies, with a known patient's studies kept together, "
            "plus that of each trained method's mean over its seeds. A mark means p ≤ 0.05 after "
            f"Holm's correction for the table's {len(tested)} tests."
        )
        if alone := [row.label for row in board.rows if row.is_trained and len(row.records) == 1]:
            sentences.append(f"With one run of {_listed(alone)}, there is no test of it.")
        if untested := dict.fromkeys(metric for _, metric in tests if metric not in tested):
            titles = _listed(map(board.heading, untested))
            sentences.append(f"Differences in {titles} are not tested.")
    else:
        sentences.append("No significance test was made.")
    if has_quotes:
        sentences.append(
            "Quoted figures were not measured here, may follow other protocols and labelers, and "
            "are neither ranked nor tested."
        )
    return " ".join(sentences)


def _training(rows: Sequence[Row]) -> list[str]:
    seeds, presets, sentences = defaultdict(list), defaultdict(list), []
    for row in rows:
        seeds[tuple(record.seed for record in row.records)].append(row.label)
        if row.first.preset:
            presets[row.first.preset].append(row.label)
        if source := row.first.trained_on:
            sentences.append(f"{row.label} was trained on {source.source or source.name}.")
        if row.texts_seen:
            sentences.append(f"{row.label} was given {texts_seen(row)}.")
        if row.pretrained_on:
            risk = ", which may hold the scored studies" if row.pretrained_on_these else ""
            sentences.append(f"{row.label} was pretrained on {_listed(row.pretrained_on)}{risk}.")
    for own, names in seeds.items():
        who = "every measured row" if len(seeds) == 1 else _listed(names)
        numbers = _listed("unnumbered" if seed is None else str(seed) for seed in own)
        if len(own) > 1:
            how = f"the mean and standard deviation over seeds {numbers}"
        else:
            how = "one set of predictions" if own == (None,) else f"one run, with seed {numbers}"
        sentences.append(f"For {who} we report {how}.")
    for preset, names in presets.items():
        who = "every measured row" if len(names) == len(rows) else _listed(names)
        sentences.append(f"The {preset} preset was used for {who}.")
    return sentences


def _listed(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
