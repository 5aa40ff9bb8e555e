"""The Holter figures, on rhythms whose answers are known."""

import json
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_readings import made, made_reading
from scipy.ndimage import gaussian_filter1d
from twelve_lead import make_twelve

from heartread import Recording, analyze
from heartread.beats.families import MIXED, Family
from heartread.holter.ectopy import turbulence, ventricular_shapes
from heartread.holter.intervals import histogram, poincare
from heartread.rhythm.finding import find_episodes
from heartread.rhythm.summary import summarise

# After the pause two beats come 2 % early, and then each of five is 8 ms longer than the last.
ANSWERED = [*[1.0] * 8, 0.6, 1.4, 0.98, 0.98, *(0.98 + 0.008 * np.arange(1, 5)), *[1.012] * 10]
WITH_ONE_V = "N" * 8 + "V" + "N" * 17
RHYTHMS = st.lists(
    st.tuples(st.text("NVAf", min_size=1, max_size=3), st.floats(0.2, 4), st.integers(1, 30)),
    min_size=1,
    max_size=5,
)


def sinus_pairs(reading):
    normal = reading.labels == "N"
    return normal & np.append(False, normal[:-1])


def test_turbulence_has_the_onset_and_slope_that_were_made():
    found = made((WITH_ONE_V, ANSWERED, 6)).holter.turbulence
    assert (found.n_beats, found.onset_percent, found.slope_ms_per_beat) == (6, -2, 8)
    assert found.intervals_ms[4:8] == [1000, 600, 1400, 980]


@pytest.mark.parametrize(
    "part",
    [
        (WITH_ONE_V, ANSWERED, 4),  # too few
        (WITH_ONE_V, [*[1.0] * 8, 0.5, 0.5, *[1.0] * 16], 9),  # interpolated, so no pause
        ("NNNNNNV", [1.4, 1, 1, 1, 1, 1, 0.6], 30),  # the next comes too soon
    ],
)
def test_turbulence_needs_five_lone_beats_with_a_pause(part):
    reading = made_reading(part)
    assert turbulence(reading, sinus_pairs(reading)) is None


def test_shapes_have_their_own_coupling_and_rare_ones_are_not_counted_as_foci():
    reading = made_reading(("NNVV", [1.2, 1, 0.5, 0.3], 20), ("NNV", [1.3, 1, 0.7], 24))
    first, second = np.split(np.flatnonzero(reading.labels == "V"), [40])
    families = [Family("V", 0, first), Family("V", 1, second[:20])]
    families += [Family("V", shape, second[[20 + at]]) for at, shape in enumerate([3, 4, 5, MIXED])]
    found = [
        (s.shape, s.n_beats, s.n_coupled, s.coupling_ms)
        for s in ventricular_shapes(reading, families)
    ]
    assert found == [(1, 40, 20, 500), (2, 20, 20, 700), (None, 4, 4, 700)]


def test_day_and_night_follow_the_clock_and_are_in_the_json():
    parts = [("NNNV", [1.0, 0.75, 0.75, 0.5], 1800), ("N", 1.2, 3600)]
    assert made(*parts).holter.day is None
    analysis = made(*parts, start=datetime(2021, 3, 4, 20, 30, 0))
    content = json.loads(json.dumps(analysis.to_dict(), allow_nan=False))
    day, night = content["holter"]["day"], content["holter"]["night"]
    assert (day["readable_s"], round(day["mean_heart_rate_bpm"])) == (5400, 80)
    assert round(night["mean_heart_rate_bpm"]) == 50
    assert (day["ventricular_per_hour"], night["ventricular_per_hour"]) == pytest.approx(
        (1200, 0), abs=1
    )
    assert (
        content["summary"]["min_heart_rate_at_s"]
        >= 5400
        > content["summary"]["max_heart_rate_at_s"]
    )


@given(RHYTHMS)
def test_the_histogram_and_the_poincare_plot_hold_every_interval(parts):
    reading = made_reading(*parts)
    counts, cells = histogram(reading, sinus_pairs(reading)), poincare(reading)
    assert sum(counts.n_rr) == len(reading.times) - 1
    assert sum(counts.n_nn) == sinus_pairs(reading).sum()
    assert sum(cells.n_pairs) == max(len(reading.times) - 2, 0)
    assert all(counts.n_rr[ms // counts.bin_ms] for ms in cells.rr_ms + cells.next_rr_ms)


@given(RHYTHMS)
def test_no_episode_is_faster_than_the_highest_rate(parts):
    reading = made_reading(*parts)
    episodes = find_episodes(reading)
    rates = [e.rate_bpm for e in episodes if e.rate_bpm and e.category.form in ("run", "rate")]
    assert max(rates, default=0) <= (summarise(reading, episodes).max_heart_rate_bpm or 0) + 0.1


def test_trends_follow_pr_and_st_through_wander_and_ectopy():
    before, after = (make_twelve("pvc", 250, 60, pr_s=pr_s) for pr_s in (0.16, 0.24))
    t = np.arange(len(after.samples)) / 250
    for time in after.times:
        after.samples[:, 1] += 0.2 * np.exp(-(((t - time - 0.14) / 0.1) ** 6))
    samples = np.vstack([before.samples, after.samples])[:, [1, 10]]
    samples += 0.5 * np.sin(2 * np.pi * 0.1 * np.arange(len(samples)) / 250)[:, None]
    first, *_, last = analyze(Recording(samples, 250)).holter.averaged_beats
    assert (first.pr_ms, last.pr_ms) == pytest.approx((160, 240), abs=25)
    assert (first.qt_ms, first.rr_ms) == pytest.approx((390, 857), abs=25)
    assert first.qtc_ms > first.qtc_fridericia_ms > first.qt_ms
    change = [last.st_mv[lead] - first.st_mv[lead] for lead in ("ECG1", "ECG2")]
    assert change == pytest.approx([0.2, 0], abs=0.04)


def test_a_t_wave_that_is_lost_in_noise_gives_no_qt():
    ecg = make_twelve(fs=250, seconds=60, t_height=0.3)
    clean = ecg.samples[:, [1, 10]]
    noise = gaussian_filter1d(np.random.default_rng(0).normal(0, 0.6, clean.shape), 8, axis=0)
    first, *_, last = analyze(
        Recording(np.vstack([clean, clean + noise]), 250)
    ).holter.averaged_beats
    assert first.qt_ms == pytest.approx(390, abs=30)
    assert (last.time_s > 90, last.qt_ms, last.qtc_ms) == (True, None, None)


def test_trends_have_no_pr_in_af_and_no_point_without_normal_beats():
    beats = made(
        ("N", 1.0, 60), ("f", [0.7, 1.1, 0.9], 67), ("NV", [1.4, 0.6], 40)
    ).holter.averaged_beats
    assert [beat.pr_ms is None for beat in beats] == [False, False, True, True]
