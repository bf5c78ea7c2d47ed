"""The old call, until its callers use `reports`."""

from metrics.readers import reports
from metrics.readers.reports import Reading  # noqa: F401


def read_alone(table, reading, say):
    return reports.read_alone(table.path, reading)
