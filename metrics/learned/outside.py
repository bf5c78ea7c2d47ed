"""Scores that are computed elsewhere: their names and numbers, and a program that gives them."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metrics.base.commands import command_digest, run_command, split_command
from metrics.base.errors import InputError, unknown
from metrics.base.files import parse_json, read_text
from metrics.base.settings import Config, setting
from metrics.base.storage import digest
from metrics.base.store import cached
from metrics.core.metric import Metric, Output, Pairs, Statistic, means_of
from metrics.readers.delimited import column_key

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_START_SECONDS, _SECONDS_PER_PAIR = 1800, 30  # a download, then a 7B model writing its answers


def split_names(text: str) -> list[str]:
    """`a+b`, as an option gives several names."""
    return list(dict.fromkeys(column_key(name) for name in text.split("+") if name.strip()))


def outputs_for(names: Sequence[str], lower: str) -> list[Output]:
    """`lower` names the scores of which less is better. RadCliQ is known to be one."""
    lowered = split_names(lower)
    for name in lowered:
        if name not in names:
            raise unknown("score in lower=", name, names)
    lowered += [name for name in names if re.fullmatch(r"radcliq(_?v[01])?", name)]
    return [Output(name, higher_is_better=name not in lowered) for name in names]


def as_number(cell: Any) -> float | None:
    """A finite number, with a decimal point or comma; None for anything else."""
    text = str(cell).strip().replace("−", "-").replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def check_one_decimal_mark(cells: Sequence[Any], file: str) -> None:
    """Beside decimal commas, 1.500 may well mean fifteen hundred."""
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    dotted = [
        text for text in texts if "." in text and _THOUSANDS.fullmatch(text.replace(".", ","))
    ]
    if dotted and any("," in text for text in texts):
        raise InputError(f"{file} has decimal commas, so {dotted[0]} is unclear; use only one mark")


def numbers(cells: Sequence[Any], places: Sequence[str], name: str) -> list[float]:
    """One score's cells. `places` begin the message for a cell that is no number."""
    values = []
    for cell, place in zip(cells, places, strict=True):
        if (value := as_number(cell)) is None:
            shown = "missing" if cell in (None, "") else f"{str(cell)[:20]!r}, not a number"
            raise InputError(f"{place}: {name} is {shown}")
        values.append(value)
    commas = [row for row, cell in enumerate(cells) if "," in str(cell)]
    if commas and all(_THOUSANDS.fullmatch(str(cells[row]).strip()) for row in commas):
        raise InputError(
            f"{places[commas[0]]}: the comma in {cells[commas[0]]} could mark decimals or "
            f"thousands; write {name} with decimal points and no commas"
        )
    return values


@dataclass(frozen=True)
class CommandConfig(Config):
    command: str = setting("", "The program. It is given a file of pairs and a file to write.")
    scores: str = setting("", "The names of its scores, as a+b. Default: its script's name.")
    lower: str = setting("", "Those of which less is better, as a+b.")
    timeout: float = setting(0.0, "In seconds. 0 allows 30 minutes and 30 s a pair.", low=0)
    shuffles: int = setting(1, "For the shuffled score. Each runs the program again.", 0, 100)
    cache: bool = setting(True, "Keep each pair's scores on disk.")

    def identity(self, training_only: bool = False) -> dict[str, Any]:
        return {"lower": split_names(self.lower)}  # the signature has the program, by content


class Command(Metric):
    """A metric that lives in its own environment. Only a digest of the command is stored, so
    nothing that is stored can run it."""

    Config, argument = CommandConfig, "command"

    def __init__(self, config: CommandConfig) -> None:
        super().__init__(config)
        self._command = split_command(config.command, "the metric")
        if shutil.which(self._command[0]) is None:
            raise InputError(f"the metric's program {self._command[0]!r} was not found")
        scripts = [part for part in self._command if part.endswith((".py", ".sh"))]
        stem = Path(scripts[0] if scripts else self._command[0]).stem
        self._names = split_names(config.scores) or [column_key(stem)]
        self._digest = command_digest(self._command)
        self.outputs, self.shuffles = outputs_for(self._names, config.lower), config.shuffles

    @property
    def signature(self) -> str:
        return self._digest

    def statistic(self, pairs: Pairs) -> Statistic:
        texts = list(zip(pairs.prose, pairs.references, strict=True))
        signature, keep = digest(self._digest, self._names), self.config.cache and pairs.recurs
        # In one chunk, since starting the program may take minutes.
        results = cached(self._names[0], signature, texts, self._run, len(texts), keep)
        return means_of(self._names, np.frombuffer(b"".join(results)).reshape(len(texts), -1))

    def _run(self, texts: list[tuple[str, str]]) -> list[bytes]:
        owner = f"the command for {self._names[0]}"
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "pairs.jsonl"), Path(scratch, "scores.jsonl")
            lines = (json.dumps({"prediction": said, "reference": true}) for said, true in texts)
            source.write_text("\n".join(lines) + "\n", encoding="utf-8")
            limit = self.config.timeout or _START_SECONDS + _SECONDS_PER_PAIR * len(texts)
            command = [*self._command, str(source), str(target)]
            run_command(command, limit, owner, Path(scratch, "log.txt"))
            if not target.exists():
                raise InputError(f"{owner} wrote nothing to the file that is its last argument")
            answers = [line for line in read_text(target).split("\n") if line.strip()]
        if len(answers) != len(texts):
            raise InputError(f"{owner} gave {len(answers):,} rows for {len(texts):,} pairs")
        rows = []
        for number, line in enumerate(answers, 1):
            row = parse_json(line, Path(f"the output of {owner}"), number)
            row = row if isinstance(row, dict) else {self._names[0]: row}
            rows.append({column_key(key): value for key, value in row.items()})
        places = [f"the output of {owner}, line {n + 1}" for n in range(len(rows))]
        columns = [numbers([row.get(name) for row in rows], places, name) for name in self._names]
        return [row.tobytes() for row in np.column_stack(columns)]
