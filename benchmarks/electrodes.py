"""Swapped limb electrodes and noisy leads on PTB-XL, end to end.

Usage: python benchmarks/electrodes.py ROOT [validation|test] [NORMAL_ECGS]
"""

import sys
from pathlib import Path

import numpy as np

import heartread
from heartread.cli.terminal import percent, print_table
from heartread.datasets.ptbxl import read_ptbxl
from heartread.diagnosis.electrodes import PLACEMENTS
from heartread.diagnosis.lead_sets import DERIVATION, INDEPENDENT
from heartread.diagnosis.vocabulary import with_parents
from heartread.leads import TWELVE


def outcome(recording):
    """Whether a swap is stated, a lead is left out, and an infarct is stated."""
    if not (resting := heartread.analyze(recording).resting):
        return False, True, False
    swapped = any("swapped" in warning for warning in resting.warnings)
    present = with_parents(d.label for d in resting.diagnoses if d.present)
    return swapped, bool(resting.left_out), "superclass/MI" in present


def with_swap(recording, swap):
    true = recording.read()[:, [recording.leads.index(name) for name in INDEPENDENT]]
    return heartread.Recording(true @ (DERIVATION @ swap.mixing).T, recording.fs, TWELVE)


def main(root, part="validation", n_normal=100):
    examples = read_ptbxl(Path(root) / "ptbxl").part(part).examples
    normal = [e for e in examples if e.labels <= with_parents(["statement/NORM", "statement/SR"])]
    normal = [example.open() for example in normal[: int(n_normal)]]
    rows = {"all ECGs, as recorded": [outcome(example.open()) for example in examples]}
    for swap in PLACEMENTS:
        rows[f"normal, swap: {swap.name}"] = [outcome(with_swap(r, swap)) for r in normal]
    heading = ["ECGs", "Count", "Swap stated, %", "Lead left out, %", "Infarct stated, %"]
    body = [[name, len(row), *map(percent, np.mean(row, axis=0))] for name, row in rows.items()]
    print_table([heading, *body], numeric=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
