"""Danger is not filed as noise, nor artefact as danger; and how clean and exact the beats are."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_ecg, render

from heartread import InputError, Recording, Stream, analyze, read
from heartread.beats.gaps import Shortened
from heartread.beats.qrs import DETECTION
from heartread.beats.quality import USABLE, State
from heartread.beats.reading import run_models
from heartread.beats.rules import apply_rules
from heartread.beats.stream import BeatStream
from heartread.beats.stretch_rules import STRETCH_RULES, Timeline
from heartread.models import BEAT_TASKS, choose_models

FS = 250
MODELS = choose_models(tasks=BEAT_TASKS)
ECG = make_ecg(60)


def findings(episodes):
    return [episode.category.key for episode in episodes if episode.category.is_finding]


def found_in(samples, fs=FS):
    return findings(analyze(Recording(samples, fs)).episodes)


def arrest(start_s, end_s, seconds, instead=None, seed=0):
    times = np.arange(0.4, seconds - 0.5, 0.8)
    stopped = (times > start_s) & (times < end_s)
    heard = ~stopped | (instead is not None)
    return render(times[heard], np.where(stopped, instead or "", "N")[heard], seconds, FS, seed)


@pytest.mark.parametrize("n_leads", [1, 2])
@pytest.mark.parametrize("start_s", [1, 2.1])
@pytest.mark.parametrize("end_s", [5.5, 10])
def test_a_pause_early_in_a_ten_second_strip(start_s, end_s, n_leads):
    found = found_in(arrest(start_s, end_s, 10)[:, :n_leads])
    assert found == (["silent"] if (start_s, end_s) == (1, 10) else ["pause"])


@pytest.mark.parametrize(("end_s", "finding"), [(40, "pause"), (60, "silent"), (200, "silent")])
def test_a_long_quiet_is_silent_and_a_short_one_a_pause(end_s, finding):
    episodes = analyze(Recording(arrest(20, end_s, 200), FS)).episodes
    assert [episode.category.key for episode in episodes] == [finding]
    assert (episodes[0].start_s, episodes[0].end_s) == pytest.approx((20, end_s), abs=1)


@pytest.mark.parametrize("seconds", [4, 8])
@pytest.mark.parametrize("rail_mv", [-3, 5])
def test_a_saturated_amplifier_is_no_pause(seconds, rail_mv):
    samples, stuck = ECG.samples.copy(), ECG.span(30.1, 30.1 + seconds)
    samples[stuck] = rail_mv + np.random.default_rng(0).integers(2, size=(seconds * FS, 2)) / 200
    assert found_in(samples) == []


def test_a_pause_on_a_wandering_baseline():
    samples = arrest(30, 35, 60)[:, 0]
    assert found_in(samples + 0.7 * np.sin(2 * np.pi * 0.2 * np.arange(60 * FS) / FS)) == ["pause"]


def test_electrodes_that_come_off_with_a_crackle_make_no_pause():
    samples = arrest(30, 38, 60)
    samples[ECG.span(30, 31)] += np.random.default_rng(0).normal(0, 2, (FS, 2))
    assert found_in(samples) == []


@pytest.mark.parametrize("per_minute", [240, 300])
@pytest.mark.parametrize("start_s", [0, 30])
def test_clean_ventricular_flutter_is_vf(per_minute, start_s):
    samples, t = ECG.samples.copy(), np.arange((60 - start_s) * FS) / FS
    samples[start_s * FS :] = np.sin(2 * np.pi * per_minute / 60 * t)[:, None] * [1, -0.6]
    assert found_in(samples) == ["vf"]


def states_of(log_odds, state):
    """Of a minute of beats, whose middle ten seconds the two networks judge as given."""
    middle = np.abs(np.arange(240) - 120) < 20
    beat_hops = np.flatnonzero(~middle)[::3]
    states = np.where(middle, state, State.READABLE).astype(np.int8)
    line = Timeline(
        states=states,
        hop_states=states,
        n_beats=np.bincount(beat_hops, minlength=240),
        beat_hops=beat_hops,
        beats=np.ones(len(beat_hops), DETECTION),
        certainty=np.ones(len(beat_hops)),
        vf_log_odds=np.where(middle, log_odds, -6.0),
        p_waves=np.empty(0),
        hop_s=0.25,
        duration_s=60,
        ended=True,
        thresholds=MODELS["vf"].card.thresholds,
    )
    return apply_rules(STRETCH_RULES, line).states


def test_what_either_network_alone_takes_for_vf_is_possible_vf_unless_ruled_out():
    verdicts = [states_of(log_odds, State.NOISE)[120] for log_odds in (-6, 2, 6)]
    assert verdicts == [State.NOISE, State.POSSIBLE_VF, State.VF]
    by_detector = [states_of(log_odds, State.VF)[120] for log_odds in (-6, -2)]
    assert by_detector == [State.NOISE, State.POSSIBLE_VF]
    beatless = [states_of(log_odds, State.READABLE)[120] for log_odds in (-6, 0.5)]
    assert beatless == [State.NOISE, State.POSSIBLE_VF]


@pytest.mark.parametrize("n_leads", [1, 2])
@pytest.mark.parametrize("end_s", [26, 60, 90])
def test_p_waves_alone_are_a_pause_with_block_however_long(end_s, n_leads):
    analysis = analyze(Recording(arrest(20, end_s, 90, "P only")[:, :n_leads], FS))
    assert sorted(episode.kind for episode in analysis.episodes) == ["av_block", "pause"]
    assert analysis.summary.longest_pause_s == pytest.approx(end_s - 20, abs=1.3)


@pytest.mark.parametrize("gain", [0.05, 0.2])
def test_beats_go_on_after_a_jolt_and_a_fall_in_gain(gain):
    samples = ECG.samples.copy()
    samples[20 * FS :] *= gain
    samples[ECG.span(20, 24)] = 4
    analysis = analyze(Recording(samples, FS))
    assert findings(analysis.episodes) == []
    np.testing.assert_allclose(analysis.reading.times[-25:], ECG.times[-25:], atol=0.04)


@pytest.mark.parametrize(
    ("fs", "doubt"), [(128, "is right"), (180, "too low"), (360, None), (1000, "too high")]
)
def test_a_wrong_sampling_rate_is_doubted(fs, doubt):
    warnings = analyze(Recording(make_ecg(30, 360).samples, fs)).warnings
    assert [doubt in text for text in warnings if "sampling rate" in text] == [True] * bool(doubt)


@pytest.mark.parametrize("bpm", [28, 200])
def test_a_slow_or_fast_heart_alone_raises_no_doubt(bpm):
    assert run_models(Recording(make_ecg(30, bpm=bpm).samples, FS), MODELS).warnings == []


@pytest.mark.parametrize("record", ["1522", "1715", "2370", "2733"])
def test_bedside_artefact_is_neither_vf_nor_a_pause(database, record):
    episodes = analyze(read(database("challenge2014") / record)).episodes
    assert not {"vf", "pause"} & {episode.kind for episode in episodes}


def test_st_elevation_as_high_as_the_r_wave_is_read(database):
    summary = analyze(read(database("challenge2014") / "2798")).summary
    assert summary.readable_s > 0.9 * summary.duration_s


def test_a_stream_calls_a_pause_silent_once_it_is_long_and_keeps_it_so():
    samples, stream = arrest(20, 320, 320), Stream(FS, 2)
    stream.push(samples[: 30 * FS])
    assert findings(stream.episodes) == ["pause"]
    assert stream.push(samples[30 * FS :]).empty
    assert findings(stream.episodes) == ["silent"]
    assert stream.episodes[0].duration_s == pytest.approx(298, abs=4)


def test_quality_falls_with_noise_and_names_the_one_bad_lead():
    noise = np.random.default_rng(0).normal(size=(len(ECG.samples), 12))
    twelve = np.tile(ECG.samples, 6) + noise * np.isin(np.arange(12), 7)
    twelve[:, 3] = 0
    quality = run_models(Recording(twelve, FS), MODELS).lead_quality
    assert np.flatnonzero(quality < USABLE).tolist() == [3, 7]
    assert np.delete(quality, [3, 7]).min() > 0.95

    rising = ECG.samples[:, 0] + noise[:, 0] * np.repeat([0, 0.1, 0.2], 20 * FS)
    beats = run_models(Recording(rising, FS), MODELS).reading.beats
    clean, fair, poor = (np.median(beats["quality"][beats["time"] // 20 == n]) for n in range(3))
    assert 1 >= clean > fair + 0.03 > poor + 0.1 > 0.5


def test_ectopic_beats_are_not_taken_for_poor_signal():
    ecg = make_ecg(40, pattern="NNNNNNVNNNNNNNNNNVVVVV")
    assert run_models(Recording(ecg.samples, FS), MODELS).reading.beats["quality"].min() > 0.8


@pytest.mark.parametrize("fs", [250, 1000, 2048, 19_999.7])
def test_intervals_are_exact_to_a_tenth_of_a_millisecond(fs):
    ecg = make_ecg(30, fs, "NNNNV")
    samples = ecg.samples.copy()
    samples[:, 1] += np.random.default_rng(1).normal(0, 0.1, len(samples))
    errors = run_models(Recording(samples, fs), MODELS).reading.times - ecg.times
    normal = np.array(ecg.symbols) == "N"
    assert errors[normal].std() < (0.0001 if fs > 250 else 0.0002)
    assert errors[~normal].std() < 0.0004


def test_a_smooth_vt_is_followed_alike_wherever_the_signal_is_cut():
    times = np.cumsum(np.repeat([0.85, 0.4], [12, 100]))
    samples = render(times, np.repeat(["N", "V"], [12, 100]), times[-1] + 0.5, FS)[:, :1]
    analysis = analyze(Recording(samples, FS))
    assert analysis.summary.longest_ventricular_run >= 98
    stream = BeatStream(FS, ["II"], MODELS)
    parts = [*map(stream.push, np.array_split(samples, 37)), stream.push(samples[:0], True)]
    assert sum(len(part.beats) for part in parts) == len(analysis.beats)


def test_calibration_pulses_are_no_beats():
    samples = ECG.samples.copy()
    samples[: 5 * FS] = (np.arange(5 * FS) % FS // 50 == 2)[:, None]
    analysis = analyze(Recording(samples, FS))
    assert (analysis.beats["time_s"].min() > 5, findings(analysis.episodes)) == (True, [])


def interrupted(gap_s, fs=FS):
    """The ECG twice, and how many samples have been read."""
    samples, n_read = make_ecg(30, fs).samples, []
    resumes = len(samples) + round(gap_s * fs)

    def reader(start, stop):
        n_read.append(stop - start)
        at = np.arange(start, stop)
        at = np.where(at >= resumes, at - resumes, np.minimum(at, len(samples)))
        return np.vstack([samples, [np.nan, np.nan]])[at]

    recording = Recording.lazy(reader, resumes + len(samples), fs, ["II", "V1"])
    recording.gaps = np.array([[len(samples), resumes]])
    return recording, n_read


def test_a_clock_jump_of_days_is_not_read():
    recording, n_read = interrupted(5 * 86400)
    found = run_models(recording, MODELS)
    assert sum(n_read) < 300 * FS
    before, after = np.split(found.reading.times, 2)
    np.testing.assert_allclose(after - before, 5 * 86400 + 30, atol=0.001)
    assert len(found.vf) == recording.duration_s * 4


@pytest.mark.parametrize("fs", [250, 199.7])
def test_skipping_a_gap_changes_nothing(fs):
    recording, _ = interrupted(300, fs)
    skipped, read = (run_models(r, MODELS) for r in (recording, Recording(recording.read(), fs)))
    np.testing.assert_allclose(skipped.reading.times, read.reading.times, atol=2e-4)
    for one, other in zip(skipped.reading.stretches, read.reading.stretches, strict=True):
        assert vars(one) == pytest.approx(vars(other))


@given(st.lists(st.integers(0, 300_000), max_size=8, unique=True).map(sorted))
def test_a_shortened_recording_keeps_every_sample_at_its_time(edges):
    samples, gaps = np.arange(300_000.0), np.reshape(edges[: len(edges) // 2 * 2], (-1, 2))
    for start, stop in gaps:
        samples[start:stop] = np.nan
    whole = Recording(samples, 100)
    whole.gaps = gaps.astype(int)
    shortened = Shortened(whole)
    values = np.concatenate(list(shortened.recording.pieces(7001)))[:, 0]
    times = shortened.true_times(np.flatnonzero(~np.isnan(values)) / 100)
    np.testing.assert_allclose(100 * times, samples[~np.isnan(samples)], atol=1e-6)


def test_threads_change_nothing_and_end_with_a_read_error():
    samples = make_ecg(130, 8000, "NNNVNNA").samples
    recording = Recording(samples, 8000)
    assert not recording.is_short
    threaded = BeatStream(8000, recording.leads, MODELS).read(recording)
    plain = BeatStream(8000, recording.leads, MODELS).push(samples, last=True)
    np.testing.assert_array_equal(threaded.states, plain.states)
    for name in ("time", "kinds"):
        np.testing.assert_allclose(threaded.beats[name], plain.beats[name], atol=2e-3)

    def failing(start, stop):
        if stop > 900_000:
            raise InputError("the disk is gone.")
        return samples[start:stop].copy()

    n_threads = threading.active_count()
    with pytest.raises(InputError, match="disk is gone"):
        run_models(Recording.lazy(failing, len(samples), 8000, ["II", "V1"]), MODELS)
    assert threading.active_count() == n_threads
