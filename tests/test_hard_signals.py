"""Signals that have broken ECG tools. `test_analysis` has gaps, gains, polarity and rates."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import resample_poly
from synthetic import make_af, make_ecg, render

from heartread import Recording, analyze, read
from heartread.beats.label_rules import regular_and_wide

FS = 500
ECG = make_ecg(120, FS, "NNNNNVNNNNANN")
TIME = np.arange(len(ECG.samples))[:, None] / FS


def wave(delay_s, width_s, height):
    return sum(height * np.exp(-0.5 * ((TIME - at - delay_s) / width_s) ** 2) for at in ECG.times)


SHAPES = {
    "tall T": lambda x: x + wave(0.25, 0.045, 1.6),
    "peaked T": lambda x: x + wave(0.26, 0.03, 1.5),
    "deep S": lambda x: x + wave(0.035, 0.014, -3),
    "pacing spikes": lambda x: x + wave(-0.04, 0.0012, 5),
    "two chambers' spikes": lambda x: x + wave(-0.04, 0.002, 10) + wave(-0.22, 0.002, 10),
}
INTERFERENCE = {
    "50 Hz": lambda x: x + np.sin(2 * np.pi * 50 * TIME),
    "60 Hz": lambda x: x + np.sin(2 * np.pi * 60 * TIME),
    "wander": lambda x: x + 2 * np.sin(2 * np.pi * 0.3 * TIME),
    "clipping": lambda x: x.clip(-0.5, 0.6),
    "gain up": lambda x: x * np.where(TIME > 60, 5, 1),
    "gain down": lambda x: x * np.where(TIME > 60, 0.2, 1),
}


@pytest.mark.parametrize("n_leads", [1, 2])
@pytest.mark.parametrize("name", SHAPES | INTERFERENCE)
def test_one_beat_each(name, n_leads):
    analysis = analyze(Recording((SHAPES | INTERFERENCE)[name](ECG.samples)[:, :n_leads], FS))
    beats = analysis.beats
    np.testing.assert_allclose(beats["time_s"], ECG.times, atol=0.07)
    assert analysis.summary.readable_s > 119
    if name in INTERFERENCE:
        assert np.mean(beats["type"] == ECG.symbols) > 0.98


def findings(samples, fs):
    analysis = analyze(Recording(samples, fs))
    return analysis.beats["label"].tolist(), [
        (e.kind, round(e.start_s / 3)) for e in analysis.episodes
    ]


def test_the_same_findings_at_every_rate_and_upside_down():
    counts = [50, 6, 30, 1, 30]
    times = np.cumsum(np.repeat([0.85, 0.4, 0.85, 4, 0.85], counts))
    events = render(times, np.repeat(list("NVNNN"), counts), times[-1] + 0.4, 1000)
    samples = np.vstack([events, make_af(60, 1000).samples])
    labels, episodes = findings(samples, 1000)
    assert [kind for kind, _ in episodes] == ["ventricular_run", "pause", "af"]
    assert findings(-samples, 1000) == (labels, episodes)
    for fs in (100, 128, 250, 500):
        assert findings(resample_poly(samples, fs, 1000), fs) == (labels, episodes)


@pytest.mark.parametrize("bpm", [30, 72, 150])
def test_a_strip_of_two_seconds(bpm):
    ecg = make_ecg(2, bpm=bpm)
    np.testing.assert_allclose(
        analyze(Recording(ecg.samples, 250)).beats["time_s"], ecg.times, atol=0.04
    )


@pytest.mark.parametrize(("bpm", "kind"), [(25, "bradycardia"), (220, "tachycardia")])
def test_the_slowest_and_fastest_hearts_are_named_and_nothing_worse(bpm, kind):
    analysis = analyze(Recording(make_ecg(60, bpm=bpm).samples, 250))
    assert {episode.kind for episode in analysis.episodes} == {kind}
    assert set(analysis.beats["label"]) == {"N"}


@pytest.mark.parametrize(
    ("record", "channel"),
    [
        ("a103l", "PLETH"),
        *(("multi-segment/041s/041s", name) for name in ("ABP", "PAP", "PLETH", "RESP")),
        ("multi-segment/fixed1/v102s", "RESP"),
        ("multi-segment/s25047/s25047-2704-05-04-10-44", "ABP"),
    ],
)
def test_real_pulse_pressure_and_breathing_waves_are_unreadable(database, record, channel):
    other = read(database("formats") / "wfdb" / record, leads=[channel])
    assert analyze(Recording(other.read(), other.fs, ["II"])).status == "unreadable"


@pytest.mark.parametrize("n_leads", [1, 2])
@pytest.mark.parametrize("bpm", [110, 150, 180, 210])
def test_a_wide_tachycardia_is_no_pulse_wave(bpm, n_leads):
    times = np.cumsum(np.repeat([0.85, 60 / bpm, 0.85], 60))
    samples = render(times, np.repeat(list("NVN"), 60), times[-1] + 0.5, 250)
    summary = analyze(Recording(samples[:, :n_leads], 250)).summary
    assert summary.longest_ventricular_run >= 56


@pytest.mark.parametrize("n_leads", [1, 2])
def test_a_burst_as_fast_as_flutter_is_ventricular_tachycardia(n_leads):
    counts = [30, 1, 7, 1, 20]
    times = np.cumsum(np.repeat([0.8, 0.4, 0.2, 1.0, 0.8], counts))
    samples = render(times, np.repeat(list("NVVNN"), counts), times[-1] + 0.5, FS)
    (episode,) = analyze(Recording(samples[:, :n_leads], FS)).episodes
    assert episode.category.key == "vt"
    assert (episode.start_s, episode.end_s) == pytest.approx(times[[30, 37]], abs=0.45)


@pytest.mark.parametrize("ringing", [False, True])
def test_pacing_spikes_that_do_not_capture_hide_no_pause(ringing):
    spikes = np.arange(1, 60, 0.85)
    captured = spikes[(spikes < 30) | (spikes > 35)]
    samples = render(captured + 0.07, ["V"] * len(captured), 60, FS)
    since = TIME[: len(samples)] - spikes
    shape = np.cos(2 * np.pi * 38 * since) * np.exp(-abs(since) / 0.02)
    samples += (shape if ringing else 4 * np.exp(-0.5 * (since / 0.002) ** 2)).sum(1, keepdims=True)
    analysis = analyze(Recording(samples, FS))
    np.testing.assert_allclose(analysis.beats["time_s"], captured + 0.07, atol=0.07)
    assert analysis.summary.longest_pause_s == pytest.approx(np.diff(captured).max(), abs=0.1)


def test_a_regular_wide_tachycardia_is_not_explained_away_as_flutter():
    def flags(intervals, widths):
        return regular_and_wide(np.array(widths), np.ones(len(widths), bool), np.array(intervals))

    assert flags([np.nan] + [0.4] * 30, [0.16] * 31).all()
    assert not flags([0.4] * 31, [0.1] * 31).any()
    assert not flags([0.8] * 10 + [0.4] * 30, [0.16] * 40).any()  # the patient's own block
    assert not flags(0.4 + 0.02 * (-1) ** np.arange(31), [0.16] * 31).any()


@pytest.mark.parametrize("seed", range(4))
def test_the_last_bit_of_a_still_line_is_no_ventricular_run(seed):
    rng = np.random.default_rng(seed)
    drifting = gaussian_filter1d(rng.normal(0, 0.1, (60 * 250, 2)), 100, axis=0)
    still = np.round((drifting + rng.normal(0, 0.001, drifting.shape)) / 0.005) * 0.005
    analysis = analyze(Recording(np.vstack([still, make_ecg(30).samples]), 250))
    assert {episode.kind for episode in analysis.episodes} == {"unreadable"}
