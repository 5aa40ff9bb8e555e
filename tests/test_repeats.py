"""Beats amid repeats share a label, and the rhythm settles the peaks that are in doubt."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_ecg

from heartread import Recording, analyze
from heartread.beats import repeats
from heartread.beats.expectation import Expectation
from heartread.beats.stream import BeatStream
from heartread.leads import TWELVE
from heartread.models import BEAT_TASKS, choose_models
from heartread.threads import side_by_side

ECG = make_ecg(1250, 128, "N" * 40 + "V" + "N" * 30 + "A", bpm=140)


@pytest.fixture(scope="module")
def analysis():
    return analyze(Recording(ECG.samples, ECG.fs))


def test_most_plain_beats_are_spared_and_no_ectopic_one(analysis):
    judged = repeats.to_judge(analysis.inference.detections)
    assert len(judged) < 0.3 * len(ECG.times)
    assert np.diff(judged).max() == repeats.ONE_IN
    assert np.isin(np.flatnonzero(np.array(ECG.symbols) != "N")[:, None] + [-1, 0, 1], judged).all()
    assert analysis.beats["type"].tolist() == ECG.symbols


def test_evidence_is_that_which_gave_the_label(analysis):
    for row in (3, 21, 22, 40, 1919, 1920, 1923, len(ECG.times) - 2):
        beat, evidence = analysis.beats.iloc[row], analysis.beat_evidence(row)
        assert evidence.probabilities[beat["label"]] == pytest.approx(beat["confidence"], abs=2e-3)
        assert evidence.time_s not in dict(evidence.attended)


def test_a_long_recording_gives_the_same_wherever_it_is_cut():
    models = choose_models((), BEAT_TASKS)
    whole = BeatStream(ECG.fs, ["", ""], models).push(ECG.samples, last=True).beats
    stream = BeatStream(ECG.fs, ["", ""], models)
    pieces = [stream.push(piece).beats for piece in np.array_split(ECG.samples, 23)]
    assert sum(map(len, pieces)) > 0
    cut = np.concatenate([*pieces, stream.push(ECG.samples[:0], last=True).beats])
    np.testing.assert_allclose(cut["kinds"], whole["kinds"], atol=0.02)


def test_augmented_leads_are_passed_over_only_beside_the_other_limb_leads():
    samples = ECG.samples[: 10 * ECG.fs] @ np.random.default_rng(0).normal(size=(2, 12))
    weights = analyze(Recording(samples, ECG.fs, TWELVE)).beat_evidence(4).lead_weights
    assert [lead for lead, w in zip(TWELVE, weights, strict=True) if not w] == ["aVR", "aVL", "aVF"]
    assert all(analyze(Recording(samples[:, 2:], ECG.fs, TWELVE[2:])).beat_evidence(4).lead_weights)


def test_the_augmented_leads_are_read_where_they_are_all_that_there_is():
    """As in a printed ECG, whose columns each show three leads for a quarter of the time."""
    ecg = make_ecg(10)
    samples = ecg.samples @ np.random.default_rng(0).uniform(0.5, 1, (2, 12))
    samples[np.arange(len(samples))[:, None] * 4 // len(samples) != np.arange(12) // 3] = np.nan
    analysis = analyze(Recording(samples, ecg.fs, TWELVE))
    in_second_column = analysis.beats["time_s"].between(2.7, 4.8)
    assert in_second_column.sum() == np.sum((ecg.times > 2.7) & (ecg.times < 4.8))
    assert not analysis.summary.longest_pause_s


def support(gap, place):
    """For a doubtful peak `place` cycles after the last of ten beats, in a gap of `gap` cycles."""
    peaks = 80 * np.array([*range(10), 9 + place, 9 + gap])
    return Expectation().push(peaks, np.array([8.0] * 10 + [0, 8]), len(peaks))[10]


def test_the_rhythm_speaks_for_a_missing_beat_and_against_an_extra_one():
    assert support(gap=2, place=1) > 2
    assert support(gap=1, place=0.5) < -2
    assert abs(support(gap=2, place=0.6)) < 1.5  # a premature beat, with its pause


def test_the_rhythm_makes_up_no_beat_in_a_pause():
    assert [support(gap=6, place=place) for place in range(1, 6)] == [0] * 5


@given(st.integers(0, 40))
def test_work_side_by_side_keeps_its_order_and_draws_few_items_ahead(count):
    drawn = []
    items = (drawn.append(number) or number for number in range(count))
    results = [(result, len(drawn)) for result in side_by_side(str, items)]
    assert [result for result, _ in results] == list(map(str, range(count)))
    assert all(n_drawn <= at + 9 for at, (_, n_drawn) in enumerate(results))
