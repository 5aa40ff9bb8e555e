"""AF and VF on the test data that `heartread evaluate` does not take.

Usage: python benchmarks/episodes.py ROOT
"""

import sys
from pathlib import Path

import numpy as np

import heartread
from heartread.cli.terminal import percent, print_table
from heartread.datasets.annotated import annotated_headers, read_reference
from heartread.datasets.challenge2017 import strip_labels
from heartread.datasets.noise import NOISE_FS, NOISE_RECORDS, read_noise
from heartread.models import shipped
from heartread.scoring.ec57 import Tally
from heartread.scoring.episodes import timing_af_tally


def afdb(root):
    tallies = (
        timing_af_tally(shipped("af"), read_reference(header, "qrs").times, read_reference(header))
        for header in annotated_headers(root / "afdb")
    )
    return sum(tallies, Tally())


def strips(root):
    """The tally, and the 95 % interval of its F1. A strip is AF if most of it is."""
    labels = strip_labels(root, "test")
    burdens = [heartread.analyze(heartread.read(header)).summary.af_burden for header in labels]
    true, given = np.array([*labels.values()]) == "A", np.array([(b or 0) > 0.5 for b in burdens])

    def tally(chosen):
        cells = (true & given, true & ~given, ~true & given)
        return Tally(*(int(cell[chosen].sum()) for cell in cells))

    draws = np.random.default_rng(0).integers(len(true), size=(2000, len(true)))
    return tally(slice(None)), np.quantile([tally(draw).f1 for draw in draws], [0.025, 0.975])


def false_vf(root):
    """In both halves of each noise record, from both leads and from each alone."""
    noises = (read_noise(root, name, test=half) for name in NOISE_RECORDS for half in (False, True))
    recordings = (
        heartread.Recording(noise[:, leads], NOISE_FS)
        for noise in noises
        for leads in ([0, 1], 0, 1)
    )
    return sum(heartread.analyze(r).summary.episodes_by_kind["vf"] for r in recordings)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    challenge, interval = strips(root)
    rows = {"afdb, seconds, from beat times": afdb(root), "Challenge 2017, strips": challenge}
    print_table(
        [["AF", "True", "Se", "+P", "F1"]]
        + [
            [name, t.found + t.missed, *map(percent, (t.sensitivity, t.predictivity, t.f1))]
            for name, t in rows.items()
        ],
        numeric=True,
    )
    print(f"95 % interval of the strips' F1: {percent(interval[0])} to {percent(interval[1])}")
    print(f"VF episodes in the noise records: {false_vf(root)}")
