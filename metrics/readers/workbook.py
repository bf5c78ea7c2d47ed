"""Excel workbooks, such as VLMEvalKit writes."""

import warnings
from pathlib import Path

from metrics.base.errors import InputError, first_few, one_line
from metrics.readers.delimited import Line


def read_sheet(path: Path) -> list[Line]:
    """The cells, as text, of the one sheet that holds any."""
    from openpyxl import load_workbook
    from openpyxl.utils.escape import unescape

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            sheets = {}
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some writers state a wrong size
                sheets[sheet.title] = list(sheet.iter_rows(values_only=True))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or one_line(error)}") from error
    except Exception as error:  # a damaged file fails in the zip, XML or workbook layer
        raise InputError(f"{path} is not an Excel workbook: {one_line(error)}") from error
    filled = [name for name, rows in sheets.items() if any(map(any, rows))]
    if len(filled) > 1:
        raise InputError(f"{path} has several sheets ({first_few(filled)}); save one on its own")
    rows = sheets[filled[0]] if filled else []
    width = max(map(len, rows), default=0)
    return [
        (line, ["" if v is None else unescape(str(v)) for v in row] + [""] * (width - len(row)))
        for line, row in enumerate(rows, 1)
    ]
