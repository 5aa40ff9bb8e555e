"""Is a cohort.csv without a receipt, as 0.3.0 wrote it or a copy leaves it, unchanged?"""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from heartread.cohort.ledger import entries
from heartread.cohort.table import FAILED, FIRST, LAST, Row, as_text, row_of
from heartread.errors import InputError, for_command
from heartread.results.names import JSON_SUFFIX, is_result

_ROUNDING = 1.5e-4


def is_as_written(table: Path) -> bool:
    """Each row must be one that the ledger holds, or that the recording's own files give."""
    if not is_result(table):
        return False
    noted, columns = defaultdict(list), {*FIRST, *LAST}
    for entry in entries(table.parent):
        noted[as_text(entry["name"])].append(entry["row"])
    with suppress(csv.Error), table.open(encoding="utf-8", errors="replace", newline="") as file:
        for cells in (reader := csv.DictReader(file)):
            name = cells["name"]
            known = chain(noted[name], _from_files(table.parent, name))
            if cells["status"] == FAILED:
                known = chain([{key: cells.get(key) for key in ("name", "status", "error")}])
            if (row := next((row for row in known if _agree(cells, row)), None)) is None:
                return False
            columns |= row.keys()
        return columns.issuperset(reader.fieldnames or ())
    return False


def _from_files(out: Path, name: str) -> Iterator[Row]:
    from heartread.results.saved import SavedAnalysis

    with suppress(InputError):
        stem = Path(name.removeprefix("'"))
        yield row_of(stem, SavedAnalysis(out / f"{stem}{JSON_SUFFIX}"))


def _agree(cells: dict[str, str], row: Row) -> bool:
    return all(_says(cell, row.get(key)) for key, cell in cells.items())


def _says(cell: str, value: str | float | None) -> bool:
    if isinstance(value, str):
        return cell in (value, as_text(value), as_text(for_command(value)))
    if value is None or isinstance(value, bool):
        return cell == ("" if value is None else str(value))
    try:
        return math.isclose(float(cell), value, abs_tol=_ROUNDING)
    except TypeError, ValueError:
        return False
