"""How far RMSSD and SDNN lie from those of the reference's normal beats, beside NeuroKit2.

Usage: python benchmarks/hrv.py ROOT [test|validation|train]
"""

import sys
import warnings
from pathlib import Path

import neurokit2
import numpy as np
import pandas as pd

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.annotated import annotated_headers, read_reference
from heartread.datasets.splits import DS2, MITDB_TRAIN, split_of

WINDOW_S = 300
FIGURES = ["rmssd_ms", "sdnn_ms"]
PEER = "NeuroKit2, first lead"


def headers(root, split):
    if split == "validation":
        return [h for h in annotated_headers(root / "svdb") if split_of("svdb", h.stem) == split]
    return annotated_headers(root / "mitdb", DS2 if split == "test" else MITDB_TRAIN)


def reference_figures(reference, start_s, end_s):
    """None where under half of the time lies between normal beats outside AF and flutter."""
    is_normal = np.isin(reference.symbols, list("NLR"))
    is_normal &= ~np.isin(reference.rhythms, ["(AFIB", "(AFL"])
    ends = reference.times[1:]
    counts = is_normal[:-1] & is_normal[1:] & (ends > start_s) & (ends <= end_s)
    nn = np.where(counts, 1000 * np.diff(reference.times), np.nan)
    if np.nansum(nn) < 1000 * (end_s - start_s) / 2:
        return None
    return np.sqrt(np.nanmean(np.diff(nn) ** 2)), np.nanstd(nn, ddof=1)


def peer_figures(lead, fs, windows):
    """With the peaks that `ecg_process` finds, its correction of artefacts included."""
    cleaned = neurokit2.ecg_clean(lead, fs)
    peaks = neurokit2.ecg_peaks(cleaned, fs, correct_artifacts=True)[1]["ECG_R_Peaks"]
    parts = (peaks[(peaks > start * fs) & (peaks <= end * fs)] for start, end in windows.values())
    table = pd.concat([neurokit2.hrv_time(part, fs) for part in parts])
    return table[["HRV_RMSSD", "HRV_SDNN"]].to_numpy()


def errors(header):
    recording, reference = heartread.read(header), read_reference(header)
    starts = range(0, int(recording.duration_s) - WINDOW_S + 1, WINDOW_S)
    windows = {"record": (0, recording.duration_s)} | {at: (at, at + WINDOW_S) for at in starts}
    truth = {name: reference_figures(reference, *span) for name, span in windows.items()}
    if not (windows := {name: span for name, span in windows.items() if truth[name]}):
        return
    lead = recording.read()[:, 0]
    ways = {"first lead": heartread.Recording(lead, recording.fs), "both leads": recording}
    found = {
        f"heartread, {way}": heartread.analyze(signal).hrv(windows=windows)[FIGURES].to_numpy()
        for way, signal in ways.items()
    }
    found[PEER] = peer_figures(lead, round(recording.fs), windows)
    for tool, figures in found.items():
        for name, row in zip(windows, figures, strict=True):
            span = "whole records" if name == "record" else "five minutes"
            yield span, tool, *np.nan_to_num(np.abs(row - truth[name]), nan=np.inf)


def main(root, split="test"):
    warnings.simplefilter("ignore")
    rows = [row for header in headers(Path(root), split) for row in errors(header)]
    table = pd.DataFrame(rows, columns=["span", "tool", *FIGURES])
    lines = [["Error, ms", "n", "no answer", "RMSSD, median", "90 %", "SDNN, median", "90 %"]]
    for (span, tool), part in table.groupby(["span", "tool"]):
        cells = (np.quantile(part[f], q, method="higher") for f in FIGURES for q in (0.5, 0.9))
        unanswered = np.isinf(part["rmssd_ms"]).sum()
        lines.append([f"{span}: {tool}", len(part), unanswered, *(f"{c:.2f}" for c in cells)])
    print_table(lines, numeric=True)
    print("No answer counts as an infinite error.")


if __name__ == "__main__":
    main(*sys.argv[1:])
