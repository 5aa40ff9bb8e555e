"""Analyses whose beats and stretches are given, so that no model decides what a page must show."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
from synthetic import render

from heartread import Recording, analyze
from heartread.beats.reading import Reading, new_beats
from heartread.beats.vocabulary import KIND_NAMES

FS = 250
_KINDS = {"N": "normal", "V": "ventricular", "A": "atrial", "L": "left_block", "f": "normal"}
_SHAPES = {"L": "N", "f": "no P"}


@cache
def _blank():
    return analyze(Recording(np.zeros(FS), FS)).inference


def beats_of(*parts):
    """Times and letters from `(letters, seconds before each, repeats)`. `f` is a beat in AF."""
    letters = "".join(part * repeats for part, _, repeats in parts)
    intervals = [np.resize(gaps, len(part) * repeats) for part, gaps, repeats in parts]
    return np.cumsum(np.concatenate(intervals)).round(4), letters


def made_reading(*parts, after_s=0.6, stretches=(), p_waves=(), confidence=0.99):
    times, letters = beats_of(*parts)
    beats = new_beats(times)
    beats["kind"] = [KIND_NAMES.index(_KINDS[letter]) for letter in letters]
    beats["af"] = np.array(list(letters)) == "f"
    beats["confidence"], beats["quality"] = confidence, 1
    duration_s = round((times[-1] + after_s) * FS) / FS
    return Reading(beats, list(stretches), duration_s, np.array(p_waves, float))


def made(*parts, leads=("A", "B"), start=None, **options):
    """An analysis of `made_reading`. Its signal is drawn only where it is read."""
    reading, (times, letters) = made_reading(*parts, **options), beats_of(*parts)

    def read(first, stop):
        near = slice(*np.searchsorted(times, [first / FS - 0.5, stop / FS + 0.4]))
        shapes = [_SHAPES.get(letter, letter) for letter in letters[near]]
        samples = render(times[near] - first / FS, shapes, (stop - first) / FS, FS)
        return samples[:, : len(leads)]

    recording = Recording.lazy(read, round(reading.duration_s * FS), FS, leads)
    recording.start = start
    inference = replace(_blank(), reading=reading, quality_by_lead=np.ones((1, len(leads))))
    with patch("heartread.analysis.run_models", return_value=inference):
        return analyze(recording)
