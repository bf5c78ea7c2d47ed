"""The old call, until its callers use `reports`."""

from metrics.readers import reports
from metrics.readers.reports import References, dataset_references  # noqa: F401


def read_references(table, reading, say):
    return reports._references(table, reading)


def read_own_references(table, reading, say):
    return reports.read_own_references(table.path, reading)
