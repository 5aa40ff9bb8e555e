"""Resting twelve-lead ECGs made of Gaussian waves, with known intervals."""

import numpy as np
from synthetic import Ecg, write_wfdb

from heartread import Recording
from heartread.diagnosis.lead_sets import DERIVATION, INDEPENDENT
from heartread.leads import TWELVE

# Heights in mV in I, II and V1 to V6.
_P = np.array([0.08, 0.13, 0.04, 0.05, 0.06, 0.06, 0.06, 0.05])
_Q = np.array([-0.07, -0.08, 0.25, 0.45, 0.3, 0.0, -0.08, -0.1])
_R = np.array([0.8, 1.15, -0.35, -0.3, 0.5, 1.4, 1.45, 1.1])
_S = np.array([-0.1, -0.15, -0.75, -1.1, -0.8, -0.45, -0.25, -0.1])
_T = np.array([0.24, 0.32, 0.03, 0.5, 0.5, 0.45, 0.36, 0.27])
_V = np.array([0.9, 1.3, -1.5, -1.9, -1.4, 0.6, 1.3, 1.2])


def make_twelve(
    rhythm="sinus", fs=500, seconds=10, bpm=70, pr_s=0.16, t_height=1, seed=0, st_mv=None
):
    """`rhythm` is sinus, af, or pvc, whose fifth beat is ventricular. QRS lasts 0.09 s, QT 0.39.

    `st_mv` shifts the ST segment of some of the independent leads.
    """
    rng = np.random.default_rng(seed)
    t = np.arange(round(seconds * fs)) / fs
    intervals = 60 / bpm * (1 + 0.01 * rng.normal(size=4 * round(seconds)))
    if rhythm == "af":
        intervals = 0.36 + rng.gamma(3, 0.1, len(intervals))
    times = np.cumsum(intervals) - 0.3
    times = times[times < seconds - 0.3]
    symbols = ["V" if rhythm == "pvc" and at == 4 else "N" for at in range(len(times))]
    times[np.array(symbols) == "V"] -= 0.35 * 60 / bpm
    normal = [(-0.024, 0.008, _Q), (0, 0.011, _R), (0.024, 0.009, _S)]
    normal += [(0.2, 0.06, 0.45 * t_height * _T), (0.26, 0.036, 0.75 * t_height * _T)]
    if rhythm != "af":
        normal.append((0.005 - pr_s, 0.022, _P))
    waves = {"N": normal, "V": [(0, 0.032, _V), (0.27, 0.065, -0.4 * _V)]}
    signal = np.zeros((len(t), 8))
    for time, symbol in zip(times, symbols, strict=True):
        for delay, width, heights in waves[symbol]:
            signal += np.exp(-0.5 * ((t[:, None] - time - delay) / width) ** 2) * heights
    shifts = np.array([(st_mv or {}).get(lead, 0) for lead in INDEPENDENT])
    for time in times if st_mv else ():
        signal += np.interp(t - time, [0, 0.035, 0.2, 0.33], [0, 1, 1.3, 0])[:, None] * shifts
    if rhythm == "af":
        signal += 0.04 * np.sin(2 * np.pi * 6.3 * t + 3 * np.sin(1.7 * t))[:, None]
    signal = signal * rng.uniform(0.95, 1.05, 8) + rng.normal(0, 0.004, signal.shape)
    return Ecg(signal @ DERIVATION.T, fs, times, symbols)


def recording(ecg, leads=TWELVE):
    return Recording(ecg.samples[:, [TWELVE.index(lead) for lead in leads]], ecg.fs, leads)


def write_twelve(folder, name, ecg, **header):
    path = write_wfdb(folder, name, ecg, TWELVE, ["mV"] * 12, **header)
    path.with_suffix(".atr").unlink()
    return path


def write_site(folder, number, n_patients=24):
    """A hospital's ECGs and labels.csv, under names that must not leak. T waves tell the class."""
    rows = ["record,patient,labels,split"]
    for at in range(n_patients):
        height, label = [(1, "NORM"), (-0.6, "INVT")][at % 2]
        ecg = make_twelve(fs=100, bpm=55 + at, t_height=height, seed=100 * number + at)
        write_twelve(folder, f"jane{at}", ecg)
        split = "train" if at < n_patients * 2 // 3 else "validation"
        rows.append(f"jane{at},jane-roe-{number}-{at},{label},{split}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder
