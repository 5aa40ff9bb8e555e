"""A user's own table of records, patients and labels."""

import math
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from heartread.datasets.labelled import Labelled, LabelledEcg, Sex, Split, split_by_patient
from heartread.datasets.table_cells import LabelSource as LabelSource
from heartread.datasets.table_cells import Table, read_table, source_name
from heartread.diagnosis.vocabulary import LABELS, code_of, with_parents
from heartread.errors import InputError, blamed_on
from heartread.formats import READERS, file_to_open
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Record, Records, open_records

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("f", "female", "w", "woman"), "female"),
    **dict.fromkeys(("m", "male", "man"), "male"),
}
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no"), False),
}
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "unknown")
_ONE_IN_FIVE: tuple[Split, ...] = ("train", "train", "validation", "train", "train")


def _by_name(labels: Iterable[str]) -> dict[str, str]:
    """A code at several levels means the finest one, unless it is written `level/code`."""
    return {name.casefold(): label for label in labels for name in (code_of(label), label)}


_KNOWN = _by_name(LABELS)


def label_for(name: str) -> str:
    """PTB-XL's label of that name, or else a class of the user's own."""
    return _KNOWN.get(name.casefold(), f"statement/{name}")


def read_label_table(
    source: LabelSource,
    records: Records,
    classes: Sequence[str],
    hints: Hints,
    also: Sequence[str] = (),
) -> Labelled:
    """`classes` are labels. Without them, the table may use PTB-XL's codes and those of `also`."""
    known = _KNOWN | _by_name(also)
    if classes:
        finer = {n: label for n, label in _KNOWN.items() if with_parents([label]) & set(classes)}
        known = finer | _by_name(classes)
    with _opened(source, records, hints) as (table, examples):
        flag_columns = _flag_columns(table, known if classes else None)
        known = {heading.casefold(): label_for(heading) for heading in flag_columns} | known
        labelled = []
        for number, example, names in zip(
            table.numbers, examples, _label_names(table, flag_columns), strict=True
        ):
            if unknown := [name for name in names if name.casefold() not in known]:
                raise InputError(
                    f"row {number}: the class {unknown[0]!r} is unknown. "
                    "Correct it, or list all of your own classes with `classes=`."
                )
            labels = frozenset(known[name.casefold()] for name in names)
            labelled.append(replace(example, labels=labels))
        if not (used := {label for example in labelled for label in example.labels}):
            raise InputError(
                "no row has a label. Add them in the column `labels` or as columns of 0 and 1, "
                "or name columns of numbers with `targets=`."
            )
    chosen = tuple(classes or sorted(used))
    complete = tuple(replace(e, labels=with_parents(e.labels)) for e in labelled)
    exclusive = len(chosen) > 1 and all(len(e.labels.intersection(chosen)) == 1 for e in complete)
    return Labelled(None, chosen, exclusive, complete, fixed_split="split" in table.roles)


def read_target_table(
    source: LabelSource, records: Records, targets: Sequence[str], hints: Hints
) -> Labelled:
    """With the numbers in the columns named `targets`. Rows that have none are left out."""
    with _opened(source, records, hints) as (table, examples):
        rows = zip(*(_numbers(table, name) for name in targets), strict=True)
        valued = [replace(e, values=row) for e, row in zip(examples, rows, strict=True)]
    kept = tuple(e for e in valued if not all(map(math.isnan, e.values)))
    return Labelled(None, tuple(targets), False, kept, "split" in table.roles, numeric=True)


def held_out(source: LabelSource, records: Records, hints: Hints) -> set[Path | str]:
    """The `Record.key` of each validation and test record, which no choice of classes changes.

    Of several folders, the table describes the first.
    """
    if isinstance(records, list | tuple) and records and _folder(records[0]):
        records = records[0]
    with _opened(source, records, hints) as (_, examples):
        return {e.path.resolve() if e.path else e.name for e in examples if e.split != "train"}


def _folder(records: Records) -> Path | None:
    is_folder = isinstance(records, str | os.PathLike) and Path(records).is_dir()
    return Path(cast(str, records)) if is_folder else None


@contextmanager
def _opened(
    source: LabelSource, records: Records, hints: Hints
) -> Iterator[tuple[Table, list[LabelledEcg]]]:
    """The table, and each row's record, patient and split. Errors within name the table."""
    given = _folder(records) or open_records(records, hints)
    with blamed_on(source_name(source)):
        table = read_table(source)
        found = _in_folder(table, given, hints) if isinstance(given, Path) else _among(table, given)
        yield table, _with_patients(table, found)


def _in_folder(table: Table, folder: Path, hints: Hints) -> list[LabelledEcg]:
    if (names := table.role("record")) is None:
        raise InputError("a column `record` is needed, with each file's path within the folder.")
    examples, first_rows = [], dict[Path, int]()
    for number, name in zip(table.numbers, names, strict=True):
        path = _file(folder, name, number)
        _check_once(first_rows.setdefault(path.resolve(), number), number, name)
        examples.append(LabelledEcg(path, "", frozenset(), "train", hints))
    return examples


def _check_once(first: int, number: int, name: str) -> None:
    if first != number:
        raise InputError(
            f"row {number}: {name} is also in row {first}. "
            "Give each record one row, with its labels separated by `;`."
        )


def _file(folder: Path, record: str, number: int) -> Path:
    if not record:
        raise InputError(f"row {number}: the record is empty. Fill it in.")
    named = folder / record.replace("\\", "/")
    candidates = (file_to_open(named), *(Path(f"{named}{suffix}") for suffix in READERS))
    found = list(dict.fromkeys(path for path in candidates if path.is_file()))
    if not found:
        raise InputError(
            f"row {number}: the record {record} is not in {folder}. Correct it, or remove the row."
        )
    if len(found) > 1:
        raise InputError(
            f"row {number}: {record} could be {found[0].name} or {found[1].name}. Give the suffix."
        )
    return found[0]


def _among(table: Table, records: Sequence[Record]) -> list[LabelledEcg]:
    """By name where the table uses the records' names, and otherwise in order."""
    names, by_name = table.role("record") or [], dict[str, list[Record]]()
    for record in records:
        spellings = {record.name, *((record.path.name, record.path.stem) if record.path else ())}
        for spelling in spellings:
            by_name.setdefault(spelling, []).append(record)
    if any(name in by_name for name in names):
        first_rows: dict[Record, int] = {}
        for number, name in zip(table.numbers, names, strict=True):
            if (count := len(by_name.get(name, ()))) != 1:
                raise InputError(f"row {number}: {count} records are called {name!r}. Name one.")
            _check_once(first_rows.setdefault(by_name[name][0], number), number, name)
        records = list(first_rows)
    elif len(records) != len(table.numbers):
        raise InputError(
            f"it has {len(table.numbers):,} rows for {len(records):,} records. "
            "Give one row for each, in the same order."
        )
    elif _is_shuffled_index(names):
        raise InputError(
            "its rows go with the records in order, but the column `record` counts them in "
            "another order. Sort the table by that column or, if the rows are right, remove it."
        )
    return [LabelledEcg(r.path, "", frozenset(), "train", record=r) for r in records]


def _is_shuffled_index(names: Sequence[str]) -> bool:
    if not names or not all(map(str.isdecimal, names)):
        return False
    numbers = list(map(int, names))
    first = min(min(numbers), 1)
    return numbers != sorted(numbers) == list(range(first, first + len(numbers)))


def _with_patients(table: Table, examples: Sequence[LabelledEcg]) -> list[LabelledEcg]:
    count = len(examples)
    columns = (table.role(name) or [""] * count for name in ("patient", "split", "age", "sex"))
    first_of_patient: dict[str, tuple[int, Split]] = {}
    filled = []
    for number, example, patient, side, age, sex in zip(
        table.numbers, examples, *columns, strict=True
    ):
        if not patient:
            raise InputError(f"row {number}: the patient is empty. Fill it in.")
        if (split := _SPLITS.get(side.lower() if "split" in table.roles else "train")) is None:
            raise InputError(
                f"row {number}: the split must be train, validation or test; got {side!r}."
            )
        # A spreadsheet may turn the patient 007 into 7 or 7.0 in some rows only.
        patient = re.sub(r"^0*(\d+)(\.0+)?$", r"\1", patient.casefold())
        first, earlier = first_of_patient.setdefault(patient, (number, split))
        if earlier != split:
            raise InputError(
                f"row {number}: this patient is in {split} here, but in {earlier} in "
                f"row {first}. Keep each patient on one side."
            )
        years = re.fullmatch(r">?\s*(\d{1,3}(?:[.,]\d+)?)\s*(?:\+|y\w*)?", age.lower())
        example = replace(example, patient=patient, split=split, sex=_SEXES.get(sex.lower()))
        filled.append(replace(example, age=years and float(years[1].replace(",", "."))))
    if any(map(str.isdecimal, table.role("sex") or ())):
        warnings.warn(
            "The column `sex` is not used, as it holds codes. Write F and M.", stacklevel=2
        )
    if "split" in table.roles:
        return filled
    # Dealt by every label in the table, so that a choice of classes moves no patient.
    written = _label_names(table, _flag_columns(table, None), strict=False)
    pairs = zip(filled, written, strict=True)
    stand_ins = (replace(e, labels=frozenset(map(str.casefold, names))) for e, names in pairs)
    return [replace(e, labels=frozenset()) for e in split_by_patient(stand_ins, _ONE_IN_FIVE)]


def _flag_columns(table: Table, wanted: Iterable[str] | None) -> list[str]:
    """The headings of the columns of 0 and 1 that hold labels: the `wanted` ones, or all."""
    if "labels" in table.roles:
        return []
    if wanted is not None:
        return [heading for heading in table.columns if heading.casefold() in wanted]
    return [
        heading
        for heading, cells in table.columns.items()
        if heading not in table.roles.values()
        and 2 * sum(cell.lower() in _FLAGS for cell in cells) > sum(map(bool, cells))
        and len(set(cells)) < max(len(cells), 3)  # not the row numbers of a short table
    ]


def _label_names(table: Table, flag_columns: Sequence[str], strict: bool = True) -> list[list[str]]:
    """Each row's labels, as they are written."""
    if (cells := table.role("labels")) is not None:
        return [[n.strip() for n in re.split(r"[;,|]", cell) if n.strip()] for cell in cells]
    rows: list[list[str]] = [[] for _ in table.numbers]
    for heading in flag_columns:
        for number, row, cell in zip(table.numbers, rows, table.columns[heading], strict=True):
            if strict and cell.lower() not in _FLAGS:
                raise InputError(
                    f"row {number}: the column {heading!r} must hold 0 or 1; got {cell!r}. "
                    "Correct it, or name the columns that are labels with `classes=`."
                )
            if _FLAGS.get(cell.lower()):
                row.append(heading)
    return rows


def _numbers(table: Table, name: str) -> list[float]:
    if (heading := table.heading(name)) is None:
        held = ", ".join(list(table.columns)[:30])
        raise InputError(f"it has no column {name!r}, only {held}. Correct `targets=`.")
    cells, values = table.columns[heading], []
    commas = [cell for cell in cells if "," in cell]
    # In 1,234 the comma may group thousands, unless another cell shows that it cannot.
    is_decimal_comma = not all(re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", c) for c in commas)
    for number, cell in zip(table.numbers, cells, strict=True):
        plain = cell.replace(",", ".") if is_decimal_comma else cell
        if cell.lower() in _NO_VALUE:
            values.append(math.nan)
        elif re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", plain):
            values.append(float(plain))
        else:
            raise InputError(
                f"row {number}: the column {heading!r} must hold a number such as 1234.5, or be "
                f"empty; got {cell!r}."
            )
    if all(map(math.isnan, values)):
        raise InputError(f"the column {heading!r} holds no number. Fill it in.")
    return values
