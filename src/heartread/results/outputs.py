"""The files that an analysis is saved as."""

import csv
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from heartread.analysis import Analysis
from heartread.analysis.content import json_bytes, patient_content
from heartread.arrays import Array
from heartread.errors import InputError, printable
from heartread.recording import Recording
from heartread.results import names
from heartread.results.annotations import annotation_bytes
from heartread.results.receipts import FileSet, Signal, Vouch

_ROWS_AT_ONCE = 20_000
_DETAIL_LABELS = {"id": "ID", "recorded": "Recorded", "age": "Age", "sex": "Sex"}


@dataclass(frozen=True)
class Outputs:
    """What to write, as `Analysis.save` describes it."""

    html: bool = True
    pdf: bool = False
    patient_details: bool = False
    patient: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.patient, Mapping | None):
            raise InputError("`patient=` must map labels to text, as {'Name': 'Jane Roe'} does.")
        if self.pdf:
            from heartread.report.pdf import check_pdf

            check_pdf()


def save(analysis: Analysis, folder: Path, name: str, outputs: Outputs) -> dict[str, Path]:
    """Gives the paths by suffix. If making any file fails, none is changed."""
    names.check_name(name)
    recording, signal = analysis.recording, _signal_of(analysis)
    vouch = _vouch(folder, name, signal, lambda: analysis.reading.times)
    files = FileSet(folder, name, names.SUFFIXES, signal, recording.files, vouch)
    views = [names.HTML_SUFFIX] * outputs.html + [names.PDF_SUFFIX] * outputs.pdf
    with files.writing(names.ESSENTIAL, views) as scratch:
        content = analysis.to_dict(outputs.patient_details)
        scratch[names.JSON_SUFFIX].write_bytes(json_bytes(content))
        _write_columns(scratch[names.BEATS_SUFFIX], analysis.beat_columns)
        scratch[names.ANNOTATIONS_SUFFIX].write_bytes(annotation_bytes(analysis))
        if views:
            from heartread.report.page import render_page  # a cohort often goes without
            from heartread.report.pdf import render_pdf

            page = render_page(analysis, printable(name), title_block(recording, outputs))
            if outputs.pdf:
                scratch[names.PDF_SUFFIX].write_bytes(render_pdf(page))
            if outputs.html:
                scratch[names.HTML_SUFFIX].write_text(page, "utf-8")
    return {suffix: files.paths[suffix] for suffix in scratch}


def check_free(recording: Recording, folder: Path, name: str) -> None:
    """Spares a long analysis whose results could not be saved, where a receipt tells at once."""
    if FileSet(folder, name, names.SUFFIXES).receipt():
        FileSet(folder, name, names.SUFFIXES, Signal.of(recording)).check(names.ESSENTIAL)


def holds_results_of(
    recording: Recording, folder: Path, name: str, beat_times: Callable[[], Array]
) -> bool:
    from heartread.results.unreceipted import Unreceipted

    files, signal = FileSet(folder, name, names.SUFFIXES), Signal.of(recording)
    if (receipt := files.receipt()) and receipt.signal:
        return receipt.signal.matches(signal)
    return Unreceipted(files.paths[names.JSON_SUFFIX], signal, beat_times).are_of_recording


def title_block(recording: Recording, outputs: Outputs) -> dict[str, str]:
    """What the user typed comes first, and takes the place of what the file says."""
    block = {printable(str(k)): printable(str(text)) for k, text in (outputs.patient or {}).items()}
    for key, value in (patient_content(recording) if outputs.patient_details else {}).items():
        if value is not None:
            text = f"{value:.3g}" if key == "age" else str(value)
            block.setdefault(
                _DETAIL_LABELS[key], text.replace("T", " ") if key == "recorded" else text
            )
    return block


def _write_columns(path: Path, columns: Mapping[str, Array]) -> None:
    """As pandas would, without its 2 ms for each table."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        for start in range(0, len(columns["time_s"]), _ROWS_AT_ONCE):
            parts = (column[start : start + _ROWS_AT_ONCE] for column in columns.values())
            cells = (
                np.where(part == part, part.astype(object), np.array(None)).tolist()
                for part in parts
            )
            writer.writerows(zip(*cells, strict=True))


def _signal_of(analysis: Analysis) -> Signal | None:
    if analysis.has_signal:
        return Signal.of(analysis.recording, analysis.identity)
    stored = analysis.to_dict().get("signal")
    return Signal(**stored) if stored else None


def _vouch(
    folder: Path, name: str, signal: Signal | None, beat_times: Callable[[], Array]
) -> Vouch:
    @cache
    def judge() -> Vouch:
        from heartread.results.unreceipted import Unreceipted  # most folders never need it

        return Unreceipted(folder / f"{name}{names.JSON_SUFFIX}", signal, beat_times).vouch

    return lambda path: judge()(path)
