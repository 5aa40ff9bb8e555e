"""VitalDB Arrhythmia: beat times, beat types and rhythms of surgical patients, with no signals."""

from pathlib import Path

import numpy as np
import pandas as pd

from heartread.arrays import spans_where
from heartread.datasets.annotated import Reference
from heartread.formats import blamed_on

_SYMBOLS = {"N": "N", "S": "S", "V": "V", "U": "Q"}
RHYTHMS = {
    "N": "(N",
    "AFIB/AFL": "(AFIB",
    "SR-mPVC-BT": "(B",  # frequent ventricular beats, in bigeminy or trigeminy
    "SR-mPAC-BT": "(AB",  # the same of atrial beats
    "SVTA": "(SVTA",
    "VT": "(VT",
    "AVB": "(AVB",
    "SND": "(SND",  # sinus node dysfunction
    "MAT": "(MAT",  # multifocal atrial tachycardia
    "Noise": "(NOISE",
}
"""Its names, and ours in WFDB's style. Any other rhythm is unknown, and empty."""


def read_vitaldb(file: Path) -> Reference:
    """Most beats in AF are typed S there, and stay so."""
    with blamed_on(file):
        rows = pd.read_csv(file).sort_values("time_second", kind="stable")
        beats = rows[rows.beat_type.isin(_SYMBOLS)].drop_duplicates("time_second")
        times = beats.time_second.to_numpy(float)
        rhythms = beats.rhythm_label.map(RHYTHMS).fillna("").to_numpy(str)
        noisy = (rows.bad_signal_quality | (rows.rhythm_label == "Noise")).to_numpy(bool)
    changed = np.flatnonzero(rhythms != np.append("?", rhythms[:-1]))
    return Reference(
        file,
        times,
        beats.beat_type.map(_SYMBOLS).to_numpy(str),
        rhythms,
        vf=np.empty((0, 2)),
        unreadable=spans_where(noisy, np.append(rows.time_second, np.inf)),
        changes=tuple(zip(times[changed].tolist(), rhythms[changed].tolist(), strict=True)),
    )
