"""The report's PR, QRS and QT trends against the cardiologists' marks in the QT Database.

Each record's median over its averaged beats is set against the median of its marked beats.

Usage: python benchmarks/trends.py ROOT [SPLIT]     (test, or else validation)
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import heartread
from heartread.datasets.public import record_files
from heartread.datasets.wave_marks import read_marked
from heartread.holter.averaged import averaged_beats
from heartread.waves.windows import P_ON, QRS_OFF, QRS_ON, T_OFF

ENDS = {"pr_ms": (P_ON, QRS_ON), "qrs_ms": (QRS_ON, QRS_OFF), "qt_ms": (QRS_ON, T_OFF)}


def errors(header):
    ecg = read_marked(header, "qtdb")
    analysis, marks = heartread.analyze(ecg.recording), ecg.leads[0].marks
    beats = averaged_beats(
        ecg.recording, analysis.reading, analysis.episodes, analysis.available_models
    )
    found = pd.DataFrame(map(vars, beats), columns=list(ENDS), dtype=float).median()
    marked = {name: 1000 * (marks[:, end] - marks[:, start]) for name, (start, end) in ENDS.items()}
    return found - pd.DataFrame(marked).median()


if __name__ == "__main__":
    split = sys.argv[2] if len(sys.argv) > 2 else "test"
    table = pd.DataFrame(map(errors, record_files(Path(sys.argv[1]) / "qtdb", "qtdb", split)))
    summary = {
        f"records measured, of {len(table)}": table.count(),
        "mean error": table.mean(),
        "mean absolute error": np.abs(table).mean(),
        "largest": np.abs(table).max(),
    }
    print(pd.DataFrame(summary).round(0).to_string())
