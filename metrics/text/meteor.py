"""METEOR 1.5: Java aligns each pair, and the score is pooled here so that it can be resampled."""

import atexit
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numpy as np

from metrics.core.statistic import Floats, Statistic, ratio
from metrics.text import java

TIMEOUT = 180.0
"""Seconds to wait for one answer; the first includes loading the paraphrase table."""

# The English ranking parameters, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGES = np.array([1.0, 0.6, 0.8, 0.6])
_COLUMNS = 23


class MeteorError(RuntimeError):
    """The Java scorer is missing, died or stopped answering."""


class _Aligner:
    def __init__(self) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        options = ("-", "-", "-stdio", "-l", "en", "-norm")
        self.process = subprocess.Popen(
            java.command("meteor/meteor-1.5.jar", "Meteor", *options),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
        )
        self.worker = ThreadPoolExecutor(1)
        atexit.register(self.close)

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()

    def align(self, prediction: str, reference: str) -> list[float]:
        # METEOR's normaliser would set each bar apart anyway; doing it first disarms "|||".
        fields = [" ".join(text.replace("|", " | ").split()) for text in (reference, prediction)]
        answer = self.worker.submit(self._ask, " ||| ".join(["SCORE", *fields]))
        try:
            row = [float(value) for value in answer.result(TIMEOUT).split()]
        except TimeoutError:
            raise MeteorError(f"Java gave no answer in {TIMEOUT:g} seconds") from None
        except (OSError, ValueError):
            row = []
        if len(row) != _COLUMNS:
            self.errors.seek(0)
            said = self.errors.readline().decode(errors="replace").strip()
            raise MeteorError(f"Java stopped: {said or 'no reason given'}")
        return row

    def _ask(self, line: str) -> bytes:
        assert self.process.stdin is not None and self.process.stdout is not None
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()
        return self.process.stdout.readline()


@cache
def _aligner() -> _Aligner:
    return _Aligner()


def meteor(predictions: Sequence[str], references: Sequence[str]) -> Statistic:
    if reason := java.unavailable():
        raise MeteorError(reason)
    pairs = list(zip(predictions, references, strict=True))
    aligner = _aligner()
    try:
        aligned = {pair: aligner.align(*pair) for pair in dict.fromkeys(pairs)}
    except BaseException:  # an answer may still be on its way, and would go to the wrong question
        aligner.close()
        _aligner.cache_clear()
        raise
    rows = np.array([aligned[pair] for pair in pairs])
    # A pair that matches whole, in one chunk, adds no fragmentation to the corpus.
    rows[(rows[:, 21:] == rows[:, :2]).all(1) & (rows[:, 20] == 1), 20] = 0
    return Statistic(rows, _finish)


def _finish(total: Floats) -> dict[str, Floats]:
    """Columns come in (prediction, reference) pairs: words, function words, content and function
    matches for each stage; then the chunks alone; then the matched words."""
    words, function = total[..., 0:2], total[..., 2:4]
    stages = total[..., 4:20].reshape(*total.shape[:-1], 4, 2, 2)
    matches = np.einsum("...skx,s,k->...x", stages, _STAGES, [_DELTA, 1 - _DELTA])
    shares = ratio(matches, _DELTA * (words - function) + (1 - _DELTA) * function)
    precision, recall = shares[..., 0], shares[..., 1]
    mean = ratio(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = ratio(total[..., 20], total[..., 21:].mean(-1))
    return {"meteor": mean * (1 - _GAMMA * fragmentation**_BETA)}
