"""The PhysioNet Challenge 2017: hand-held single-lead strips with one label each."""

from functools import cache
from pathlib import Path

import pandas as pd

from heartread.datasets.splits import Split, database_folder, split_of
from heartread.formats import blamed_on

TABLE = "REFERENCE-v3.csv"


def strip_labels(root: Path, split: Split = "train") -> dict[Path, str]:
    """Each header on that side, and its label: N (normal), A (AF), O (other) or ~ (noisy)."""
    labels = read_labels(database_folder(root, "challenge2017"))
    return {h: label for h, label in labels.items() if split_of("challenge2017", h.stem) == split}


def read_labels(folder: Path) -> dict[Path, str]:
    """The publisher keeps the records in subfolders, which the table names."""
    with blamed_on(folder / TABLE):
        names, labels = pd.read_csv(folder / TABLE, header=None).to_numpy(str).T.tolist()
    in_subfolders = (folder / f"{names[0]}.hea").is_file()
    headers = (folder / f"{name if in_subfolders else Path(name).name}.hea" for name in names)
    return dict(zip(headers, labels, strict=True))


def label_of(header: Path) -> str:
    beside = header.with_name(TABLE).is_file()
    return _labels_by_name(header.absolute().parents[0 if beside else 1])[header.stem]


@cache
def _labels_by_name(folder: Path) -> dict[str, str]:
    return {header.stem: label for header, label in read_labels(folder).items()}
