"""How long a correction takes in a week's recording, in processor time.

The week repeats one half-hour record and what the models found in it. The requests are those that
the page makes: "shown" is the action and the redrawn signal, and "findings" is what follows.

Usage: python benchmarks/corrections.py ROOT
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

import heartread
from heartread.beats.reading import Reading
from heartread.beats.stretches import Stretch
from heartread.cli.terminal import print_table
from heartread.corrections.edits import BeatEdit
from heartread.corrections.journal import Journal
from heartread.diagnosis.resting import RestingReader
from heartread.review.server import make_app
from heartread.review.session import ReviewSession

RECORDS = {"101": "sinus rhythm", "223": "one beat in five ectopic"}
N_COPIES, N_EARLIER = 336, 100


def week_of(header):
    half_hour = heartread.read(header)
    analysis, samples = heartread.analyze(half_hour), half_hour.read()
    found, reading = analysis.inference, analysis.reading
    recording = heartread.Recording.lazy(
        lambda start, stop: samples.take(np.arange(start, stop), axis=0, mode="wrap"),
        N_COPIES * len(samples),
        half_hour.fs,
        half_hour.leads,
    )
    starts = half_hour.duration_s * np.arange(N_COPIES)
    beats = np.tile(reading.beats, N_COPIES)
    beats["time"] = np.add.outer(starts, reading.times).ravel().round(4)
    beats["detection"] += np.arange(N_COPIES).repeat(len(reading.beats)) * len(found.detections)
    stretches = [
        Stretch(s.state, s.start_s + at, s.end_s + at) for at in starts for s in reading.stretches
    ]
    p_waves = np.add.outer(starts, reading.p_waves).ravel()
    found = replace(
        found,
        reading=Reading(beats, stretches, recording.duration_s, p_waves),
        detections=np.tile(found.detections, N_COPIES),
        shapes=np.concatenate([found.shapes] * N_COPIES),
    )
    at_rest = RestingReader(recording, analysis.available_models)
    return replace(analysis, recording=recording, inference=found, at_rest=at_rest).with_edits([])


def open_review(analysis, folder):
    journal = Journal(Path(folder, "corrections.jsonl"), analysis.recording)
    for beat in analysis.reading.times[:N_EARLIER].tolist():
        journal.add(BeatEdit(symbol="N", times=(beat,)))
    session = ReviewSession(analysis, journal, "week")
    client = TestClient(make_app(session, "t"), base_url="http://127.0.0.1")
    client.params = {"token": "t"}
    client.get("/state")
    return client, int(np.argmax([len(family.members) for family in session.families]))


def milliseconds(client, path, body, n_repeats=3):
    """Medians, until it is shown and from then until the findings are."""
    marks = []
    for _ in range(n_repeats):
        marks.append(time.process_time())
        client.post(path, json=body).raise_for_status()
        client.get("/signal", params={"start": 1e5, "width": 10, "lead": [0, 1]}).raise_for_status()
        marks.append(time.process_time())
        client.get("/state").raise_for_status()
        marks.append(time.process_time())
    return np.median(1000 * np.diff(np.reshape(marks, (-1, 3))), axis=0).round().astype(int)


if __name__ == "__main__":
    rows = [("Week", "Beats", "Episodes", "Action", "Shown, ms", "Findings, ms more")]
    for record, name in RECORDS.items():
        week = week_of(Path(sys.argv[1], "mitdb", f"{record}.hea"))
        sizes = (name, len(week.reading.beats), len(week.episodes))
        with tempfile.TemporaryDirectory() as folder:
            client, largest = open_review(week, folder)
            beat = ("/beat", {"time": week.reading.times[200_000], "symbol": "V"})
            actions = {
                "label a beat": beat,
                "mark 40 min": ("/stretch", {"mark": "af", "start_s": 1e5, "end_s": 1e5 + 2400}),
                "label a family": ("/family", {"family": 0, "symbol": "N"}),
                "undo": ("/undo", {}),
                "label the largest family": ("/family", {"family": largest, "symbol": "N"}, 1),
                "then label a beat": beat,
            }
            rows += [(*sizes, what, *milliseconds(client, *how)) for what, how in actions.items()]
    print_table(rows, numeric=True)
