"""QRS errors (missed + false) on DS2, clean and in real noise, beside three open detectors.

Usage: python benchmarks/qrs_against_peers.py ROOT
"""

import sys
import warnings
from collections import defaultdict
from pathlib import Path

import neurokit2
import numpy as np
import sleepecg
from wfdb.processing import xqrs_detect

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.annotated import annotated_headers, read_reference
from heartread.datasets.noise import add_noise, read_noise
from heartread.datasets.splits import DS2
from heartread.scoring.ec57 import Tally, unlabelled_beats
from heartread.scoring.evaluation import score_record

FS, SNR_DB = 360, 6
PEERS = {
    "wfdb xqrs": lambda lead: xqrs_detect(lead, FS, verbose=False),
    "sleepecg": lambda lead: sleepecg.detect_heartbeats(lead, FS),
    "NeuroKit2": lambda lead: neurokit2.ecg_peaks(neurokit2.ecg_clean(lead, FS), FS)[1][
        "ECG_R_Peaks"
    ],
}


def detections(samples):
    """Each contestant's beat times. The peers take one lead, so they get each in turn."""
    for name, leads in (("first lead", [0]), ("both leads", [0, 1])):
        analysis = heartread.analyze(heartread.Recording(samples[:, leads], FS))
        yield f"heartread, {name}", analysis.beats["time_s"].to_numpy()
    for name, detect in PEERS.items():
        for lead, which in enumerate(("first", "second")):
            yield f"{name}, {which} lead", np.asarray(detect(samples[:, lead].copy())) / FS


def main(root):
    warnings.simplefilter("ignore")
    noises = {"clean": None} | {name: read_noise(root, name, test=True) for name in ("em", "ma")}
    totals = defaultdict(lambda: defaultdict(Tally))
    for header in annotated_headers(root / "mitdb", DS2):
        clean, reference = heartread.read(header).read(), read_reference(header)
        for condition, noise in noises.items():
            samples = clean if noise is None else add_noise(clean, reference, noise, SNR_DB)
            for name, times in detections(samples):
                totals[name][condition] += score_record(header, unlabelled_beats(times))["qrs"]
    rows = [
        [name, *(f"{t.errors} ({t.missed} + {t.false})" for t in tallies.values())]
        for name, tallies in totals.items()
    ]
    print_table([["Errors (missed + false)", *noises], *rows], numeric=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
