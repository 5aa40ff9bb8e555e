import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_af, make_ecg, render

from heartread import Recording, analyze
from heartread.beats.stream import BeatStream
from heartread.models import choose_models

PATTERN = "NNNNNVNNNNANN"
LABEL = {"N": "N", "A": "S", "V": "V"}
ECG = make_ecg(120, pattern=PATTERN)


def run(samples, fs=250):
    return analyze(Recording(samples, fs))


def assert_beats(analysis, ecg, outside=(np.inf, np.inf)):
    """Every beat of `ecg` is found and rightly labelled, leaving out the seconds `outside`."""
    found = analysis.beats[~analysis.beats["time_s"].between(*outside)]
    expected = (ecg.times < outside[0]) | (ecg.times > outside[1])
    np.testing.assert_allclose(found["time_s"], ecg.times[expected], atol=0.04)
    assert found["label"].tolist() == [LABEL[s] for s in np.array(ecg.symbols)[expected]]


def spans(analysis, kind):
    return [(e.start_s, e.end_s) for e in analysis.episodes if e.kind == kind]


@pytest.mark.parametrize("fs", [100, 128, 199.7, 257, 360, 500, 1000, 2000])
def test_beats_and_labels_at_any_rate(fs):
    ecg = make_ecg(90, fs, PATTERN)
    analysis = run(ecg.samples, fs)
    assert_beats(analysis, ecg)
    assert (analysis.status, analysis.episodes, len(analysis.warnings)) == ("ok", [], 1)
    assert analysis.warnings[0].startswith("No diagnoses")


@pytest.mark.parametrize("leads", [[0], [1], [1, 0], [0, 1] * 6])
def test_one_lead_or_many(leads):
    assert_beats(run(ECG.samples[:, leads]), ECG)


@given(
    st.sampled_from([1e-3, 1, 200, 1e3]),
    st.sampled_from([0, 1024, -3e4]),
    st.tuples(st.booleans(), st.booleans()),
)
def test_gain_offset_and_polarity_change_nothing(gain, offset, inverted):
    plain = run(ECG.samples).beats
    changed = run(ECG.samples * gain * np.where(inverted, -1, 1) + offset).beats
    assert changed["type"].tolist() == plain["type"].tolist()
    np.testing.assert_allclose(
        changed[["time_s", "confidence"]], plain[["time_s", "confidence"]], atol=2e-3
    )


@pytest.mark.parametrize("bpm", [25, 45, 150, 220])
def test_slow_and_fast_hearts(bpm):
    ecg = make_ecg(60, bpm=bpm)
    analysis = run(ecg.samples)
    np.testing.assert_allclose(analysis.beats["time_s"], ecg.times, atol=0.04)
    assert analysis.summary.mean_heart_rate_bpm == pytest.approx(bpm, rel=0.02)


@pytest.mark.parametrize("seconds", [2.5, 10, 30])
def test_short_strips(seconds):
    ecg = make_ecg(seconds)
    assert_beats(run(ecg.samples), ecg)


def eventful_recording():
    ecg = make_ecg(800, pattern=PATTERN)
    samples = ecg.samples
    samples[ecg.span(0, 3), 0] = samples[ecg.span(50, 54)] = np.nan
    samples[ecg.span(100, 140)] = 0.3
    samples[ecg.span(200, 215)] = np.random.default_rng(0).normal(0, 1, (15 * 250, 2))
    samples[ecg.span(230, 250)] *= 0.005
    return samples


def stream(pieces):
    core = BeatStream(250, ["II", "V1"], choose_models())
    outputs = [*map(core.push, pieces), core.push(np.empty((0, 2)), last=True)]
    return [np.concatenate([getattr(o, p) for o in outputs]) for p in ("beats", "states", "vf")]


@pytest.fixture(scope="module")
def whole():
    samples = eventful_recording()
    return samples, stream([samples])


def assert_same_output(pieces, expected):
    beats, states, vf = stream(pieces)
    np.testing.assert_allclose(vf, expected[2], atol=0.05)
    np.testing.assert_array_equal(states, expected[1])
    for field in beats.dtype.names:
        np.testing.assert_allclose(beats[field], expected[0][field], atol=2e-3)


@given(cuts=st.lists(st.integers(0, 200_000), max_size=30))
def test_the_stream_gives_the_same_wherever_it_is_cut(whole, cuts):
    assert_same_output(np.split(whole[0], sorted(cuts)), whole[1])


def test_the_stream_gives_the_same_in_small_pieces(whole):
    assert_same_output(np.split(whole[0], range(0, 200_000, 173)), whole[1])


def test_beats_are_not_held_back_by_a_long_gap():
    core = BeatStream(250, ["II", "V1"], choose_models())
    assert len(core.push(np.vstack([ECG.samples, np.zeros((250 * 40, 2))])).beats) == len(ECG.times)


def spoil(samples, cause):
    noise = np.random.default_rng(1).normal(0, 1, samples.shape)
    clipped = np.clip(30 * np.sin(np.arange(len(samples)) / 25)[:, None] + samples, -5, 5)
    return {"missing": np.nan, "flat": 0.7, "noise": noise, "clipped": clipped}[cause]


@pytest.mark.parametrize("cause", ["missing", "flat", "clipped", "noise"])
@pytest.mark.parametrize("start", [0, 50, 100])
def test_a_bad_stretch_is_marked_and_harms_nothing_else(cause, start):
    samples, bad = ECG.samples.copy(), ECG.span(start, start + 20)
    samples[bad] = spoil(samples[bad], cause)
    analysis = run(samples)
    assert {episode.kind for episode in analysis.episodes} == {"unreadable"}
    longest = max(analysis.episodes, key=lambda episode: episode.duration_s)
    assert longest.cause == cause
    assert (longest.start_s, longest.end_s) == pytest.approx((start, start + 20), abs=2.5)
    assert not analysis.beats["time_s"].between(start + 0.3, start + 19.7).any()
    assert_beats(analysis, ECG, outside=(start - 2, start + 23))
    assert analysis.summary.mean_heart_rate_bpm == pytest.approx(73, abs=2)


@pytest.mark.parametrize("cause", ["missing", "flat", "clipped", "noise"])
@pytest.mark.parametrize("lead", [0, 1])
def test_the_good_lead_carries_on(cause, lead):
    samples, bad = ECG.samples.copy(), ECG.span(30, 90)
    samples[bad, lead : lead + 1] = spoil(samples[bad, lead : lead + 1], cause)
    analysis = run(samples)
    assert analysis.episodes == []
    np.testing.assert_allclose(analysis.beats["time_s"], ECG.times, atol=0.04)


def test_stray_nan_and_infinite_samples_are_bridged():
    samples = ECG.samples.copy()
    samples[::997], samples[500::1999] = np.nan, np.inf
    analysis = run(samples)
    assert_beats(analysis, ECG)
    assert analysis.episodes == []


@pytest.mark.parametrize("p_waves", [False, True])
@pytest.mark.parametrize("end", [46, 80, 120])
def test_asystole_is_a_pause_or_silent_and_never_noise(p_waves, end):
    ecg = make_ecg(120)
    stopped = (ecg.times > 40) & (ecg.times < end)
    shapes = np.where(stopped, "P only", "N")
    heard = ~stopped | p_waves
    analysis = run(render(ecg.times[heard], shapes[heard], 120, 250))
    # For long and without P waves, it cannot be told from electrodes that came off.
    expected = ["pause", "av_block"] if p_waves else ["pause"] if end == 46 else ["silent"]
    assert [episode.cause or episode.kind for episode in analysis.episodes] == expected
    start_s, end_s = spans(analysis, analysis.episodes[0].kind)[0]
    assert start_s == pytest.approx(40, abs=1)
    assert end - 1 < end_s < end + (1.7 if expected == ["silent"] else 1)  # reading needs a beat


def test_a_blocked_amplifier_is_not_a_pause():
    samples = ECG.samples.copy()
    recovery = 4 * np.exp(-np.arange(5 * 250) / 400)
    samples[ECG.span(50, 55)] = recovery[:, None]
    assert {episode.kind for episode in run(samples).episodes} == {"unreadable"}


def test_fibrillation_is_vf_and_not_noise():
    samples, t = ECG.samples.copy(), np.arange(40 * 250) / 250
    wave = (0.6 + 0.25 * np.sin(1.3 * t)) * np.sin(2 * np.pi * 4.8 * t + 2.5 * np.sin(1.9 * t))
    samples[ECG.span(80, 120)] = wave[:, None] * [1, -0.7]
    analysis = run(samples)
    assert analysis.summary.vf_s == pytest.approx(40, abs=4)
    assert analysis.summary.readable_s > 118
    assert not (analysis.beats["time_s"] > 83).any()


def test_af_is_found_and_its_beats_are_not_premature():
    summary = run(make_af().samples).summary
    assert summary.af_burden > 0.95
    assert summary.supraventricular_burden < 0.02


@pytest.mark.parametrize("pattern", ["NA", "NV", "NNANNNVNAN", "NNNAAAAAAAA"])
def test_frequent_ectopy_is_labelled_and_is_not_af(pattern):
    ecg = make_ecg(120, pattern=pattern)
    analysis = run(ecg.samples)
    assert analysis.summary.af_burden == 0
    assert np.mean(analysis.beats["label"] == [LABEL[symbol] for symbol in ecg.symbols]) > 0.95


@pytest.mark.parametrize(("shape", "label"), [("A", "S"), ("V", "V")])
def test_a_tachycardia_keeps_its_label_for_ten_minutes(shape, label):
    intervals = np.repeat([0.85, 0.4, 1.2, 0.85], [150, 1500, 1, 50])
    shapes = np.repeat(["N", shape, "N"], [150, 1500, 51])
    times = np.cumsum(intervals)
    labels = run(render(times, shapes, times[-1] + 0.5, 250)).beats["label"]
    assert labels.tolist() == np.where(shapes == "N", "N", label).tolist()


def test_exercise_is_not_a_supraventricular_run():
    times = np.cumsum(np.interp(np.arange(1500), [100, 300], [0.9, 0.42]))
    summary = run(render(times, "N" * 1500, times[-1] + 0.5, 250)).summary
    assert summary.beats_by_label["N"] > 0.99 * len(times)


def not_ecg(name, seconds):
    t = np.arange(round(seconds * 250)) / 250
    white = np.random.default_rng(2).normal(size=len(t))
    since_beat = t % 0.85
    return {
        "zeros": 0 * t,
        "nan": t * np.nan,
        "white noise": white,
        "random walk": white.cumsum(),
        "mains": np.sin(2 * np.pi * 50 * t) + 0.01 * white,
        "breathing": np.sin(2 * np.pi * 0.25 * t) + 0.01 * white,
        "pulse": since_beat**2 * np.exp(-14 * since_beat) * 400 + 0.005 * white,
    }[name]


@pytest.mark.parametrize("seconds", [0.004, 1, 2, 10, 600])
@pytest.mark.parametrize(
    "name", ["zeros", "nan", "white noise", "random walk", "mains", "breathing", "pulse"]
)
def test_what_is_not_ecg_is_unreadable(name, seconds):
    analysis = run(not_ecg(name, seconds))
    assert (analysis.status, len(analysis.beats)) == ("unreadable", 0)
    assert {episode.kind for episode in analysis.episodes} == {"unreadable"}
    assert analysis.summary.readable_s == 0
    json.dumps(analysis.to_dict(), allow_nan=False)


def test_analysis_needs_no_pytorch():
    program = (
        "import sys, numpy, heartread, heartread.results.outputs\n"
        "heartread.analyze(heartread.Recording(numpy.zeros(2500), 250))\n"
        "assert 'torch' not in sys.modules and 'onnxruntime' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
