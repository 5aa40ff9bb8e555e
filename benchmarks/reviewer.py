"""What 20 actions in `heartread review` are worth, by a reviewer who knows the reference labels.

It goes down the page's list of families, sees the first page of each, and relabels the family if
most of those beats have one other label. It then corrects single beats, the least certain first.
It sees no other beat, and adds none.

Usage: python benchmarks/reviewer.py ROOT
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from accuracy import LABEL_OF_SYMBOL

import heartread
from heartread.cli.terminal import print_table
from heartread.corrections.journal import Journal
from heartread.datasets.annotated import annotated_headers, read_reference
from heartread.datasets.splits import DS2
from heartread.review.session import ReviewSession
from heartread.review.views import doubts, page_of
from heartread.scoring.ec57 import nearest_within_window

N_ACTIONS = 20
SYMBOL_OF_LABEL = {"N": "N", "S": "A", "V": "V", "F": "F", "Q": "/", "": ""}
# Families and single beats looked at; in the second, looking uses up an action too.
HABITS = {"Looks at up to 40 families and 100 beats": (40, 100), "Looks only 20 times": (20, 0)}


def true_labels(times, reference):
    labels = np.array([*map(LABEL_OF_SYMBOL.get, reference.symbols), ""])
    return labels[nearest_within_window(times, reference.times)]


def n_errors(session, reference):
    """Wrong labels, false beats and missed beats, in the whole record."""
    reading = session.reading
    missed = nearest_within_window(reference.times, reading.times) < 0
    return np.sum(reading.labels != true_labels(reading.times, reference)) + missed.sum()


def review(session, reference, n_families, n_beats):
    split = [number for number, family in enumerate(session.families) if family.timing]
    for number in split[:n_families]:
        rows = session.rows(session.families[number], session.reading)
        if not len(seen := session.reading.times[page_of(rows, 0)]):
            continue
        label, count = Counter(true_labels(seen, reference).tolist()).most_common(1)[0]
        wrong = label != session.families[number].label and count > len(seen) / 2
        if wrong and len(session.journal.edits) < N_ACTIONS:
            session.label_family(number, SYMBOL_OF_LABEL[label])
    reading, rows = session.reading, doubts(session.reading, n_beats)
    for row, label in zip(rows, true_labels(reading.times[rows], reference), strict=True):
        if label != reading.labels[row] and len(session.journal.edits) < N_ACTIONS:
            session.label_beat(reading.times[row], SYMBOL_OF_LABEL[label])


def errors_before_and_after(header, models=()):
    recording, reference = heartread.read(header), read_reference(header)
    analysis, counts = heartread.analyze(recording, models), []
    for habit in HABITS.values():
        with tempfile.TemporaryDirectory() as folder:
            session = ReviewSession(
                analysis, Journal(Path(folder, "corrections"), recording), header.stem
            )
            before = n_errors(session, reference)
            review(session, reference, *habit)
            counts.append((before, n_errors(session, reference), len(session.journal.edits)))
    return counts


if __name__ == "__main__":
    headers = annotated_headers(Path(sys.argv[1]) / "mitdb", DS2)
    totals = np.sum([errors_before_and_after(header) for header in headers], axis=0)
    print_table(
        [("Reviewer", "Errors before", "After", "Left", "Actions a record")]
        + [
            (name, before, after, f"{after / before:.0%}", f"{actions / len(headers):.1f}")
            for name, (before, after, actions) in zip(HABITS, totals, strict=True)
        ],
        numeric=True,
    )
