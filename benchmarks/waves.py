"""The delineator beside NeuroKit2, and the resting PR interval, on LUDB and the QT Database.

Usage: python benchmarks/waves.py DATA_FOLDER [validation] [--no-neurokit]
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.public import record_files
from heartread.datasets.wave_marks import read_marked
from heartread.models import choose_models
from heartread.scoring.boundaries import boundary_errors, with_models
from heartread.waves.table import wave_table
from heartread.waves.windows import P_ON, QRS_OFF, QRS_ON, T_OFF

EDGES = {"p_on": "P onset", "qrs_on": "QRS onset", "qrs_off": "QRS end", "t_off": "T end"}
NEUROKIT_MARKS = (
    "P_Onsets",
    "P_Peaks",
    "P_Offsets",
    "R_Onsets",
    "R_Offsets",
    "T_Peaks",
    "T_Offsets",
)
WRONG_PR_MS = 50


def neurokit(lead):
    """With its defaults, which delineate by the discrete wavelet transform."""
    import neurokit2 as nk

    signal = pd.Series(lead.read()[:, 0]).ffill().bfill().to_numpy()
    with warnings.catch_warnings(action="ignore"):
        try:
            cleaned = nk.ecg_clean(signal, lead.fs)
            peaks = nk.ecg_peaks(cleaned, lead.fs)[1]["ECG_R_Peaks"]
            found = nk.ecg_delineate(cleaned, peaks, lead.fs)[1]
            marks = np.column_stack([np.array(found[f"ECG_{m}"], float) for m in NEUROKIT_MARKS])
        except ValueError, IndexError, ZeroDivisionError:  # its beats then count as missed
            return np.empty(0), np.empty((0, len(NEUROKIT_MARKS)))
    return peaks / lead.fs, marks / lead.fs


def boundaries(ecgs, delineators):
    rows = [("Mean absolute error, ms", *EDGES.values(), "P invented, %")]
    for name, delineate in delineators.items():
        errors = {database: boundary_errors(ecgs[database], delineate) for database in ecgs}
        errors["both"] = pd.concat(errors.values())
        for database, table in errors.items():
            means = [*table[list(EDGES)].mean(), 100 * table["invented_p"].mean()]
            rows.append((f"{name}, {database}", *(f"{mean:.1f}" for mean in means)))
    print_table(rows)


def marked_interval(leads, first, last):
    """The median over beats and leads, in ms; NaN if most beats have none."""
    lengths = np.concatenate([lead.marks[1:-1, last] - lead.marks[1:-1, first] for lead in leads])
    return 1000 * np.nanmedian(lengths) if np.isfinite(lengths).mean() > 0.5 else np.nan


def resting_intervals(ecgs):
    rows = [("Of LUDB's ECGs", "ECGs", "PR wrong", "PR invented", "PR left out", "PR", "QRS", "QT")]
    for name, columns in (("12 leads", slice(None)), ("lead I", slice(1))):
        found, marked = [], []
        for ecg in ecgs:
            whole = ecg.recording
            part = heartread.Recording(whole.read()[:, columns], whole.fs, whole.leads[columns])
            resting = heartread.analyze(part).resting
            names = ("pr_ms", "qrs_ms", "qt_ms")
            found.append([resting and getattr(resting.measurements, key) for key in names])
            spans = ((P_ON, QRS_ON), (QRS_ON, QRS_OFF), (QRS_ON, T_OFF))
            marked.append([marked_interval(ecg.leads[columns], *span) for span in spans])
        found, marked = np.array(found, float), np.array(marked)
        errors, given, has = np.abs(found - marked), ~np.isnan(found[:, 0]), ~np.isnan(marked[:, 0])
        counts = ((errors[:, 0] > WRONG_PR_MS).sum(), (given & ~has).sum(), (has & ~given).sum())
        rows.append((name, len(ecgs), *counts, *(f"{e:.1f} ms" for e in np.nanmean(errors, 0))))
    print_table(rows)


def cost(header):
    recording, model = heartread.read(header), choose_models()["waves"]
    reading, seconds = heartread.analyze(recording).reading, []
    for _ in range(3):
        started = time.process_time()
        wave_table(recording, reading, model)
        seconds.append(time.process_time() - started)
    print(f"All {len(reading.times)} beats of mitdb {header.stem}: {min(seconds):.2f} s of CPU")


if __name__ == "__main__":
    root, split = Path(sys.argv[1]), "validation" if "validation" in sys.argv else "test"
    marked_ecgs = {
        name: [read_marked(header, name) for header in record_files(root / name, name, split)]
        for name in ("ludb", "qtdb")
    }
    peers = {} if "--no-neurokit" in sys.argv else {"NeuroKit2": neurokit}
    boundaries(marked_ecgs, {"heartread": with_models(choose_models()), **peers})
    resting_intervals(marked_ecgs["ludb"])
    cost(root / "mitdb" / "100.hea")
