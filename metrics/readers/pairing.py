"""The old call, until its callers use `reports`."""

from metrics.readers import reports
from metrics.readers.reports import Predictions as Account  # noqa: F401


def read_predictions(table, references, reading, say, same_file=False):
    read = reports.read_predictions(table.path, references, reading)
    return read.texts, read
