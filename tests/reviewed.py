"""A recording for the review's tests, with known labels and episodes whatever the models say."""

from dataclasses import replace
from datetime import time
from functools import cache

import numpy as np
from synthetic import make_ecg

from heartread import Recording, analyze
from heartread.arrays import nearest, within
from heartread.beats.quality import State
from heartread.beats.reading import Reading
from heartread.beats.stretches import Stretch, spans_of
from heartread.beats.vocabulary import KINDS
from heartread.corrections.journal import Journal
from heartread.review.session import ReviewSession

ECG = make_ecg(180, pattern="NNNNNVNNNNANN")
MARKUP = "ECG<a href=x>2</a>"
RECORDING = Recording(ECG.samples, 250, ["II", MARKUP], start=time(9, 30))
AF_S, VF_S, MISSING_S = (60, 120), (130, 140), (150, 156)
SHORT_RUN, LONG_RUN = range(26, 29), range(39, 43)
KIND = {kind.symbol: index for index, kind in enumerate(KINDS)}


@cache
def found():
    return analyze(RECORDING)


def with_reading(analysis, reading):
    return replace(analysis, inference=replace(analysis.inference, reading=reading)).with_edits([])


@cache
def planted():
    """With two ventricular runs, AF, VF and missing signal."""
    beats = found().reading.beats
    beats = beats[nearest(ECG.times, beats["time"], 0.1)]
    beats["kind"] = [KIND[symbol] for symbol in ECG.symbols]
    beats["kind"][[*SHORT_RUN, *LONG_RUN]] = KIND["V"]
    beats["confidence"], beats["width"], beats["flutter"] = 0.99, 0.09, False
    beats["confidence"][17] = 0.5
    beats["af"] = within(beats["time"], np.array([AF_S]))
    beats["supraventricular_outside_af"] = beats["af"] & (beats["kind"] == KIND["A"])
    beats["kind"][beats["supraventricular_outside_af"]] = KIND["N"]
    stretches = [
        Stretch(State.VF, *map(float, VF_S)),
        Stretch(State.MISSING, *map(float, MISSING_S)),
    ]
    beats = beats[~within(beats["time"], spans_of(stretches))]
    p_waves = beats["time"][~beats["af"] & (beats["kind"] != KIND["V"])] - 0.16
    return with_reading(found(), Reading(beats, stretches, 180.0, p_waves))


def session_in(folder, analysis=None):
    analysis = analysis or planted()
    return ReviewSession(analysis, Journal(folder / "a.corrections.jsonl", analysis.recording), "a")


def spans(analysis, kind):
    return [(round(e.start_s), round(e.end_s)) for e in analysis.episodes if e.kind == kind]


def family_of(session, label):
    """The largest whole shape."""
    whole = [n for n, f in enumerate(session.families) if f.label == label and not f.timing]
    return max(whole, key=lambda number: len(session.families[number].members))
