"""A method's reports for a split, asked for in as many calls as it needs, and checked."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.datasets.inputs import inputs_digest
from methods.interface import Method, Prediction, Studies
from metrics.base.errors import InputError, first_few
from metrics.base.files import parse_json, read_json, read_text
from metrics.base.served import CUT_OFF, RequestsFailed
from metrics.base.storage import convert, digest, write_json, write_text
from metrics.clinical.labels import LABELS

_log = logging.getLogger(__name__)


def predict(
    method: Method, studies: Studies, unfinished: Path | None = None, ids: Sequence[str] = ()
) -> list[Prediction]:
    """`method.generate`, in as many calls as it needs, and with what it returns checked.

    unfinished: a folder in which each call's predictions are kept, and are found again.
    ids: name the studies for which a served model gives no report; by default, their places do.
    """
    names = ids or [str(row + 1) for row in range(len(studies))]
    method.unfinished = unfinished
    try:
        predictions = _in_calls(method, studies, unfinished)
    except RequestsFailed as error:
        if unfinished:
            reasons = {names[row]: reason for row, reason in error.reasons.items()}
            write_json(unfinished / "failed-requests.json", reasons)
        raise RequestsFailed(error.reasons, error.total, names) from None
    finally:
        method.unfinished = None
    missing = defaultdict(list)
    for name, prediction in zip(names, predictions, strict=True):
        if kind := request_of(prediction).get("missing"):
            missing[kind].append(name)
    for kind, own in missing.items():
        remedy = "; raise max_tokens" if kind == CUT_OFF else ""
        _log.warning(
            f"{len(own):,} of {len(names):,} studies have no report ({kind}), and get an empty "
            f"one: {first_few(own)}{remedy}"
        )
    return predictions


def request_of(prediction: Prediction) -> dict[str, Any]:
    """What a served model's request gave beside its text; nothing for another method."""
    request = (prediction.evidence or {}).get("request")
    return request if isinstance(request, dict) else {}


def request_totals(answers: Path) -> dict[str, Any]:
    """For a record's `details`, from a folder's file of raw answers. A count of tokens is None
    unless the server gave one for every report."""
    lines = read_text(answers).splitlines() if answers.exists() else []
    rows = [parse_json(line, answers, number) for number, line in enumerate(lines, 1)]
    if not (rows := [row for row in rows if isinstance(row, dict) and "missing" in row]):
        return {}
    totals: dict[str, Any] = {
        "missing_reports": dict(Counter(row["missing"] for row in rows if row["missing"])),
        "served_as": sorted({row["model"] for row in rows if row.get("model")}),
    }
    for name in ("input_tokens", "output_tokens"):
        counts = [row.get(name) for row in rows if row.get(name) or not row["missing"]]
        totals[name] = None if None in counts else sum(counts)
    return totals


def _in_calls(method: Method, studies: Studies, unfinished: Path | None) -> list[Prediction]:
    calls = chunks(studies, method.studies_per_call())
    if len(calls) == 1 and method.studies_per_call() is None:
        return _generate(method, studies)
    store, found = unfinished and FinishedChunks(unfinished, studies), dict[int, Prediction]()
    for rows in calls:
        if store and (stored := store.read(rows)):
            found.update(zip(rows, stored, strict=True))
    if method.distributed:  # rank 0 alone has the folder, and all must make the same calls
        from methods.training import distributed  # which needs torch

        found = distributed.from_first(lambda: found)
    if found:
        method.runtime.say(f"{len(found):,} of {len(studies):,} reports were generated already")
    for rows in (rows for rows in calls if rows[0] not in found):
        method.runtime.progress("generating", len(found), len(studies))
        predictions = _generate(method, studies.take(rows))
        if store:
            store.write(rows, predictions)
        found.update(zip(rows, predictions, strict=True))
    method.runtime.progress("generating", len(studies), len(studies))
    return [found[row] for row in range(len(studies))]


def _generate(method: Method, studies: Studies) -> list[Prediction]:
    predictions = list(method.generate(studies))
    if len(predictions) != len(studies):
        raise InputError(f"generate returned {len(predictions)} reports for {len(studies)} studies")
    for prediction in predictions:
        if not (isinstance(prediction, Prediction) and isinstance(prediction.report, str)):
            raise InputError(
                "generate must return a list of methods.Prediction, each with its text"
            )
        if prediction.probabilities and set(prediction.probabilities) != set(LABELS):
            raise InputError("a prediction's probabilities must be keyed by all of metrics.LABELS")
    return predictions


def chunks(studies: Studies, size: int | None) -> list[list[int]]:
    """The rows of each call. One study's report is the next one's prior, so a patient's studies
    go into separate calls, the earliest first."""
    rounds = defaultdict(list)
    for row in range(len(studies)):
        prior = studies.context[row].prior if studies.context else None
        rounds[prior.number if prior else 0].append(row)
    step = size or len(studies)
    return [
        rows[start : start + step]
        for _, rows in sorted(rounds.items())
        for start in range(0, len(rows), step)
    ]


class FinishedChunks:
    """A file for each call, named by its studies, in a folder that belongs to one model."""

    def __init__(self, folder: Path, studies: Studies) -> None:
        self.folder, self._studies = folder, inputs_digest(studies)

    def read(self, rows: Sequence[int]) -> list[Prediction] | None:
        if not (file := self._file(rows)).exists():
            return None
        try:
            stored = convert(read_json(file), list[Prediction], f"{file} is damaged")
        except InputError as error:
            _log.warning(f"{error}; generating those reports again")
            return None
        return stored if len(stored) == len(rows) else None

    def write(self, rows: Sequence[int], predictions: Sequence[Prediction]) -> None:
        write_text(self._file(rows), json.dumps(list(map(asdict, predictions)), default=_plain))

    def _file(self, rows: Sequence[int]) -> Path:
        return self.folder / f"{digest(self._studies, rows)[:16]}.json"


def _plain(value: object) -> object:
    """A plug-in's evidence may hold NumPy's or torch's numbers."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
