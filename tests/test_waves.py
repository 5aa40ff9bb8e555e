import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from twelve_lead import make_twelve, recording

from heartread import Recording, analyze
from heartread.datasets.wave_marks import MarkedEcg, MarkedLead
from heartread.models import shipped
from heartread.networks.registry import build_network
from heartread.scoring.boundaries import MISS_MS, lead_errors
from heartread.training.simulation.artefacts import Noise
from heartread.training.waves.examples import marked_beats
from heartread.training.waves.sampler import WavesSampler, waves_objective
from heartread.waves.boundaries import delineate_averages
from heartread.waves.intervals import st_level
from heartread.waves.table import wave_table
from heartread.waves.windows import MARKS

DRAWN = np.array([-0.205, -0.155, -0.105, -0.045, 0.047, 0.25, 0.345])
"""Seconds from each QRS of `make_twelve` to its marks."""
TIMES = [f"{mark}_s" for mark in MARKS]


def waves_of(source, **span):
    analysis = analyze(source)
    return wave_table(source, analysis.reading, shipped("waves"), **span)


@settings(max_examples=8)
@given(
    st.sampled_from([100, 250, 360, 1000]),
    st.sampled_from(["I", "II", "V5"]),
    st.sampled_from([1, -1, 1000]),
)
def test_boundaries_are_those_drawn_at_any_rate_polarity_and_unit(fs, lead, gain):
    ecg = make_twelve(fs=fs)
    waves = waves_of(Recording(recording(ecg, [lead]).read() * gain, fs))
    assert [*waves] == [*TIMES, "pr_ms", "qrs_ms", "qt_ms"]
    errors = waves[TIMES].to_numpy() - ecg.times[:, None] - DRAWN
    assert np.abs(errors[1:-1]).max() < 0.025
    np.testing.assert_allclose(waves["qt_ms"], 1000 * (waves["t_off_s"] - waves["qrs_on_s"]))


def test_absent_and_unseen_waves_are_nan():
    assert waves_of(recording(make_twelve("af"), ["II"]))["pr_ms"].isna().all()
    no_p = waves_of(recording(make_twelve("pvc"), ["II"]))["p_on_s"].isna()
    assert np.flatnonzero(no_p).tolist() == [4]
    ecg = make_twelve()
    cut = waves_of(recording(ecg).crop(ecg.times[0] - 0.12, ecg.times[-1] + 0.2))
    assert (np.isnan(cut["p_on_s"].iloc[0]), np.isnan(cut["t_off_s"].iloc[-1])) == (True, True)
    assert cut["qrs_ms"].notna().all()
    assert waves_of(Recording(np.zeros(2500), 250)).shape == (0, 10)


def test_a_long_recording_falls_back_on_another_lead_and_can_be_read_in_parts():
    ecg = make_twelve(fs=128, seconds=140)
    samples = ecg.samples[:, [1, 10]]
    samples[ecg.span(20, 40), 0] = samples[ecg.span(90, 110), 1] = 0
    source = Recording(samples, ecg.fs)
    reading = analyze(source).reading
    whole = wave_table(source, reading, shipped("waves"))
    assert (whole["qt_ms"].sub(390).abs() < 30).mean() > 0.95
    part = wave_table(source, reading, shipped("waves"), 15, 45)
    assert len(part) == ((ecg.times >= 15) & (ecg.times < 45)).sum()
    np.testing.assert_allclose(part, whole.loc[part.index], atol=0.11)


def test_an_averaged_beat_has_boundaries_and_an_st_level():
    ecg = make_twelve(st_mv={"V5": 0.2})
    at = round(ecg.times[5] * ecg.fs)
    beat = ecg.samples[at - 280 : at + 345, [1, 10]].T
    beats = np.stack([beat, beat * [[0], [1]], 0 * beat])
    found = delineate_averages(beats, ecg.fs, 280, shipped("waves"))
    np.testing.assert_allclose(found.pr_ms, [160, 160, np.nan], atol=18)
    levels = st_level(beats, ecg.fs, 280, found)
    np.testing.assert_allclose(levels, [[0.02, 0.24], [0, 0.24], [np.nan] * 2], atol=0.05)


def test_a_missing_mark_or_beat_counts_as_a_miss():
    peaks = np.array([1.0, 2, 3])
    marked = MarkedLead(peaks, peaks[:, None] + DRAWN, np.ones((3, 2)))
    marks = marked.marks[:2] + 0.004
    marks[1, 0] = np.nan
    errors = lead_errors(marked, peaks[:2], marks)
    np.testing.assert_allclose(errors["p_on"], [4, MISS_MS, MISS_MS])
    np.testing.assert_allclose(errors["t_off"], [4, 4, MISS_MS])


def test_varied_beats_keep_their_marks_and_can_be_learnt(tmp_path):
    ecg = make_twelve()
    marked = MarkedLead(ecg.times, ecg.times[:, None] + DRAWN, np.ones((len(ecg.times), 2), int))
    beats = marked_beats(MarkedEcg(tmp_path, recording(ecg, ["II"]), [marked]))
    batch = WavesSampler([(beats, 1)], Noise(None))(np.random.default_rng(0))
    place, _, presence = shipped("waves").run(("place", "spread", "presence"), beats=batch["beats"])
    assert np.nanmedian(np.abs(place + 72 - batch["places"]), axis=0).max() < 2
    assert ((presence[:, 0] > 0) == batch["waves"][:, 0]).mean() > 0.8
    network = build_network("waves", {"width": 8})
    waves_objective(network, {k: torch.as_tensor(v) for k, v in batch.items()}).backward()
    assert all(p.grad.isfinite().all() for p in network.parameters())
