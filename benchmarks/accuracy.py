"""The shipped models' beat labels on the MIT-BIH test patients, end to end.

Usage: python benchmarks/accuracy.py ROOT
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import wfdb

import heartread
from heartread.beats.vocabulary import KINDS, KINDS_OF_SYMBOL, TYPES
from heartread.cli.terminal import percent, print_table
from heartread.datasets.annotated import annotated_headers, read_reference
from heartread.datasets.splits import DS2, MITDB_TEST
from heartread.results.annotations import symbols_of, to_annotations
from heartread.scoring.ec57 import LEARNING_S, gross, nearest_within_window, type_macro_f1
from heartread.scoring.evaluation import score_record

# The first kind that a code allows gives its label; codes that allow all are unclassifiable.
LABEL_OF_SYMBOL = {
    symbol: "Q" if symbol in "Q?" else KINDS[(kinds & -kinds).bit_length() - 1].label
    for symbol, kinds in KINDS_OF_SYMBOL.items()
}


def correctness(beats, reference):
    """Each scored beat's confidence, and whether its label is right."""
    beats = beats[beats["time_s"] >= LEARNING_S]
    truth = np.array([*map(LABEL_OF_SYMBOL.get, reference.symbols), ""])
    matched = truth[nearest_within_window(beats["time_s"].to_numpy(), reference.times)]
    return np.column_stack([beats["confidence"], beats["label"] == matched])


def report(headers, n_leads):
    tallies, outcomes = {}, []
    for header in headers:
        recording = heartread.read(header)
        analysis = heartread.analyze(heartread.read(header, leads=recording.leads[:n_leads]))
        tallies[header.stem] = score_record(header, to_annotations(analysis))
        if header.stem in DS2:
            outcomes.append(correctness(analysis.beats, read_reference(header)))
    ds2, everyone = gross(tallies[name] for name in DS2), gross(tallies.values())
    without_232 = gross(tallies[name] for name in DS2 if name != "232")
    rows = {
        "QRS": ds2["qrs"],
        "V": ds2["v"],
        "S": ds2["s"],
        "S, without 232": without_232["s"],
        "S, e and j as N": ds2["s_escapes_as_n"],
        "S, e and j as N, without 232": without_232["s_escapes_as_n"],
        **{f"type {name}, with 104 and 217": everyone[f"type_{name}"] for name in TYPES},
    }
    print_table(
        [[f"DS2, {n_leads} lead(s)", "Se", "+P", "F1"]]
        + [
            [name, *map(percent, (t.sensitivity, t.predictivity, t.f1))] for name, t in rows.items()
        ],
        numeric=True,
    )
    print(f"type macro F1: {percent(type_macro_f1(everyone))}")
    confidence, right = np.concatenate(outcomes).T
    bins = np.minimum(confidence * 10, 9).astype(int)
    error = np.abs(np.bincount(bins, confidence - right)).sum() / len(right)
    print(f"expected calibration error, ten bins: {error:.4f}\n")


def live(headers):
    """In pieces of one second."""
    tallies, latest = [], 0
    for header in headers:
        recording = heartread.read(header)
        stream = heartread.Stream(recording.fs, recording.leads)
        pieces = np.split(recording.read(), range(0, recording.n_samples, int(recording.fs))[1:])
        found = [stream.push(piece) for piece in pieces]
        latest = max(latest, *(at - b["time_s"].min() for at, b in enumerate(found, 1) if len(b)))
        beats = pd.concat([*found, stream.flush()])
        samples = np.round(beats["time_s"].to_numpy() * 1000).astype(int)
        answer = wfdb.Annotation("record", "hrd", samples, symbols_of(beats).tolist(), fs=1000)
        tallies.append(score_record(header, answer))
    total = gross(tallies)
    scores = ", ".join(f"{name.upper()} F1 {percent(total[name].f1)}" for name in "vs")
    print(
        f"Live: {total['qrs'].errors} beats missed or false, {scores}, at most {latest:.2f} s late"
    )


if __name__ == "__main__":
    live(annotated_headers(Path(sys.argv[1]) / "mitdb", DS2))
    for n_leads in (2, 1):
        report(annotated_headers(Path(sys.argv[1]) / "mitdb", MITDB_TEST), n_leads)
