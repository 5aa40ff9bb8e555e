"""The ArrhythTransform paper's Tables V to IX, with its figures under ours."""

from collections.abc import Iterable, Mapping, Sequence

from heartread.experiments.arrhythtransform.published import NETWORKS, OVERALL_KEYS, TYPE_ORDER
from heartread.experiments.results import Row, Table
from heartread.networks.arrhythtransform import VARIANTS

_BY_TYPE_KEYS = ("precision", "recall", "f1")
_WEIGHTED = tuple(f"weighted_{key}" for key in _BY_TYPE_KEYS)
_PATCHES = [name for name in NETWORKS if name.startswith("patch")]


def paper_tables(rows: Mapping[str, Row]) -> dict[str, Table]:
    """Only those that have rows."""
    embeddings = ("AT-V/paper-recipe", "AT-V", "MLP")
    by_patient = [name for name in rows if name.endswith("/by-patient")]
    tables = {
        "Table V: CNN and MLP patch embedding, by type": _by_type(rows, embeddings),
        "Table VI: CNN and MLP patch embedding": _overall(rows, embeddings),
        "Table VII: layers, width and heads": _overall(rows, VARIANTS, (*_WEIGHTED, "parameters")),
        "Table VIII: layers, width and heads, by type": _by_type(rows, VARIANTS),
        "Table IX: patch size and heads": _overall(rows, _PATCHES),
        "Split by patient": _overall(rows, by_patient),
        "Split by patient, by type": _by_type(rows, ("AT-V/by-patient", "shipped/by-patient")),
    }
    return {f"{title} (%)": table for title, table in tables.items() if len(table) > 1}


def _cell(value: float | int | None) -> str:
    if isinstance(value, float):
        return f"{100 * value:.2f}"
    return f"{value:,}" if value else ""


def _with_paper(name: str, ours: Iterable[float | None], theirs: Sequence[float | None]) -> Table:
    claimed = [[f"{name}, the paper's", *map(_cell, theirs)]] if any(theirs) else []
    return [[name, *map(_cell, ours)], *claimed]


def _overall(rows: Mapping[str, Row], names: Iterable[str], more: Iterable[str] = ()) -> Table:
    keys = (*OVERALL_KEYS, *more)
    table = [["Row", *(key.replace("_", " ").capitalize().replace("f1", "F1") for key in keys)]]
    for row in (rows[name] for name in names if name in rows):
        theirs = [row.get(f"paper_{key}") for key in keys]
        table += _with_paper(row["name"], map(row.get, keys), theirs)
    return table


def _by_type(rows: Mapping[str, Row], names: Iterable[str]) -> Table:
    chosen, table = [rows[name] for name in names if name in rows], [["Row", *TYPE_ORDER]]
    for key in _BY_TYPE_KEYS:
        for row in chosen:
            theirs = [row.get(f"paper_{key}", {}).get(kind) for kind in TYPE_ORDER]
            name = f"{row['name']} {key.replace('f1', 'F1')}"
            table += _with_paper(name, (row[key][kind] for kind in TYPE_ORDER), theirs)
    return table
