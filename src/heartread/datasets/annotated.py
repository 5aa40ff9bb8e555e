"""WFDB records with reference annotations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import wfdb

from heartread.arrays import Array, spans_where
from heartread.beats.vocabulary import KINDS_OF_SYMBOL
from heartread.errors import InputError
from heartread.formats import blamed_on
from heartread.results.annotations import ALL_LEADS_UNREADABLE

VF_RHYTHMS = ("(VF", "(VFIB", "(VFL")
AF_RHYTHMS, FLUTTER_RHYTHMS = ("(AFIB", "(AF"), ("(AFL",)
BLOCK_RHYTHMS = ("(BII", "(B2", "(BIII", "(B3", "(AVB")


@dataclass(frozen=True)
class Reference:
    """A record's annotated beats and rhythms, in seconds."""

    header: Path
    times: Array
    symbols: Array
    rhythms: Array
    """The rhythm in force at each beat, such as `(AFIB`; empty before the first is given."""
    vf: Array
    """`[start, end)` rows of ventricular flutter or fibrillation."""
    unreadable: Array
    """Likewise, where no lead could be read."""
    changes: tuple[tuple[float, str], ...]
    """When each rhythm begins."""

    @classmethod
    def blank(cls, header: Path) -> Reference:
        """For a record of which it is known only that it holds no VF."""
        no_names, no_spans = np.empty(0, str), np.empty((0, 2))
        return cls(header, np.empty(0), no_names, no_names, no_spans, no_spans, ())

    @property
    def name(self) -> str:
        return self.header.stem

    def rhythm_spans(self, *rhythms: str, end_s: float = np.inf) -> Array:
        """`[start, end)` rows in which one of these rhythms, such as `(VT`, is in force."""
        edges = np.minimum([*(time for time, _ in self.changes), end_s], end_s)
        return spans_where(np.array([name in rhythms for _, name in self.changes], bool), edges)


def annotated_headers(
    folder: Path, names: Sequence[str] | None = None, annotator: str = "atr"
) -> list[Path]:
    """The headers of the named records, or of all in `folder` that have annotations."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Give a folder of annotated WFDB records.")
    if names is None:
        names = sorted(p.stem for p in folder.glob("*.hea") if _annotations(p, annotator).is_file())
    if not names:
        raise InputError(
            f"{folder}: holds no record with both a .hea and a .{annotator} file. "
            "Give the folder that holds them, or name another annotator."
        )
    headers = [folder / f"{name}.hea" for name in names]
    for file in (*headers, *(_annotations(header, annotator) for header in headers)):
        if not file.is_file():
            raise InputError(f"{file}: there is no such file. Check the record names.")
    return headers


def _annotations(header: Path, annotator: str) -> Path:
    return header.with_suffix(f".{annotator}")


def read_annotations(path: Path) -> Any:
    with blamed_on(path):
        if not path.is_file():
            raise InputError("there is no such file. Check the folder and the annotator's name.")
        return wfdb.read_annotations(path.absolute().with_suffix(""), annotator=path.suffix[1:])


def read_reference(header: Path, annotator: str = "atr") -> Reference:
    return as_reference(header, read_annotations(_annotations(header, annotator)))


def as_reference(header: Path, annotations: Any) -> Reference:
    with blamed_on(header):
        times = annotations.sample / (annotations.fs or wfdb.read_header(header).fs)
    symbols = np.array(annotations.symbol, dtype=str)
    is_beat = np.isin(symbols, list(KINDS_OF_SYMBOL))
    changes = np.flatnonzero(symbols == "+")
    rhythms = np.array(["", *(annotations.aux_note[i].strip("\0 ") for i in changes)])
    in_force = np.searchsorted(times[changes], times[is_beat], side="right")
    brackets, quality = np.isin(symbols, ["[", "]"]), symbols == "~"
    reference = Reference(
        header,
        times[is_beat],
        symbols[is_beat],
        rhythms[in_force],
        _spans(times[brackets], symbols[brackets] == "["),
        _spans(times[quality], np.asarray(annotations.subtype)[quality] == ALL_LEADS_UNREADABLE),
        tuple(zip(times[changes].tolist(), rhythms[1:].tolist(), strict=True)),
    )
    if is_beat.any() or brackets.any():
        return reference
    # Without beats, as in vfdb, the rhythm marks are all that tells of VF and of noise.
    vf, noise = reference.rhythm_spans(*VF_RHYTHMS), reference.rhythm_spans("(NOISE")
    return replace(reference, vf=vf, unreadable=noise if len(noise) else reference.unreadable)


def _spans(times: Array, begins: Array) -> Array:
    return spans_where(begins, np.append(times, np.inf))  # a record may end inside an episode
