"""Episodes and summary, from beats that are given and not detected."""

import json
from dataclasses import asdict

import neurokit2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heartread.arrays import within
from heartread.beats.af import in_af
from heartread.beats.quality import State
from heartread.beats.reading import BEAT, Reading
from heartread.beats.stretches import Stretch, spans_of
from heartread.beats.vocabulary import KINDS
from heartread.rhythm.episodes import EPISODE_KINDS, spans_of_kind
from heartread.rhythm.finding import find_episodes
from heartread.rhythm.summary import summarise

KIND = {kind.symbol: index for index, kind in enumerate(KINDS)} | {"a": 0}  # a: normal, in AF
EARLY = {"V": 0.5, "A": 0.5, "E": 1.5}


def reading(symbols, intervals=None, stretches=(), tail=0.5):
    if intervals is None:
        intervals = [EARLY.get(symbol, 0.8) for symbol in symbols]
    beats = np.zeros(len(symbols), BEAT)
    beats["time"] = np.cumsum(np.broadcast_to(intervals, len(symbols)))
    beats["kind"], beats["af"] = [KIND[s] for s in symbols], [s == "a" for s in symbols]
    beats["quality"] = 1
    marked = [Stretch(*stretch) for stretch in stretches]
    duration = max([beats["time"].max(initial=0), *(s.end_s for s in marked)]) + tail
    return Reading(beats[~within(beats["time"], spans_of(marked))], marked, duration)


def found(*arguments, **options):
    return [(e.kind, e.n_beats) for e in find_episodes(reading(*arguments, **options))]


def summary_of(beats):
    return summarise(beats, find_episodes(beats))


@pytest.mark.parametrize(("code", "origin"), [("V", "ventricular"), ("A", "supraventricular")])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("NNXNN", []),
        ("NNXXNN", [("couplet", 2)]),
        ("NNXXXNNXXXXXN", [("run", 3), ("run", 5)]),
        ("NNXNXNN", []),
        ("NNXNXNXNXNN", [("bigeminy", 4)]),
        ("NNXNNXNNXNN", [("trigeminy", 3)]),
        ("NXNXNXXNXNXN", [("couplet", 2)]),
        ("NNNXNNNXNNNXNNNX", []),
    ],
)
def test_ectopic_patterns(code, origin, pattern, expected):
    assert found(pattern.replace("X", code)) == [(f"{origin}_{k}", n) for k, n in expected]


def test_a_run_has_its_onset_end_and_rate():
    (run,) = find_episodes(reading("NNVVFVN", [1, 1, 0.5, 0.4, 0.4, 0.4, 1]))
    assert (run.start_s, run.end_s, run.n_beats) == pytest.approx((2.5, 3.7, 4))
    assert (run.rate_bpm, run.category.name) == (150, "Ventricular tachycardia")


def test_slow_runs_are_no_tachycardia_and_escapes_are_not_premature():
    (run,) = find_episodes(reading("NNVVVVN", 0.8))
    assert run.category.name == "Slow ventricular run"
    assert found("NNNEENNN") == found("NENENENEN") == []
    late = [0.8] * 5 + [1.4, 1.4] + [0.8] * 5
    assert found("NNNNNVVNNNNN", late) == found("NNNNNSSNNNNN", late) == []


def test_no_pattern_or_pause_spans_a_gap():
    gap = (State.MISSING, 3.5, 20)
    episodes = find_episodes(reading("NNVVVV", [1, 1, 0.5, 0.5, 17.5, 0.5], [gap]))
    assert [e.kind for e in episodes] == [
        "ventricular_couplet",
        "unreadable",
        "ventricular_couplet",
    ]


def test_pauses_reach_to_a_gap_and_to_the_end():
    beats = reading("NNNNN", [1, 1, 3.5, 1, 20], [(State.FLAT, 11, 26)], tail=4)
    assert spans_of_kind(find_episodes(beats), "pause").tolist() == [
        [2, 5.5],
        [6.5, 11],
        [26.5, 30.5],
    ]


@pytest.mark.parametrize(
    ("interval", "count", "expected"),
    [
        (1.3, 20, ["bradycardia"]),
        (1.3, 8, []),
        (1.15, 40, []),
        (0.5, 40, ["tachycardia"]),
        (0.5, 20, []),
    ],
)
def test_a_rate_must_last(interval, count, expected):
    intervals = np.repeat([0.8, interval, 0.8], [30, count, 30])
    assert [kind for kind, _ in found("N" * len(intervals), intervals)] == expected


def test_a_pause_is_no_bradycardia():
    assert found("N" * 61, np.repeat([0.8, 20, 0.8], [30, 1, 30])) == [("pause", None)]


def test_pacing_goes_on_through_a_few_own_beats():
    assert found("NN///NV//NNNN//N") == [("pacing", 7)]


def test_af_goes_on_through_noise_but_only_readable_time_is_burden():
    beats = reading("N" * 20 + "a" * 100 + "N" * 20 + "a" * 20, 1, [(State.NOISE, 50.5, 60.5)])
    long, short = (e for e in find_episodes(beats) if e.kind == "af")
    assert (long.start_s, long.end_s, long.short) == (20.5, 120.5, False)
    assert (short.start_s, short.end_s, short.short) == (140.5, 160.5, True)
    assert summary_of(beats).af_burden == pytest.approx(110 / 150.5)


def test_a_wavering_estimate_does_not_cut_af_into_pieces():
    wavering = 2 + 2.5 * np.cos(np.linspace(0, 48 * np.pi, 300))
    assert in_af(np.concatenate([np.full(50, -5), wavering, np.full(50, -5)])).tolist() == (
        [False] * 50 + [True] * 300 + [False] * 50
    )


def test_rates_by_hour_leave_out_unreadable_time():
    intervals = np.repeat([1, 0.5], [3600, 7200])
    summary = summary_of(reading("N" * 10800, intervals, [(State.FLAT, 600.5, 2400.5)], tail=0.2))
    assert (summary.min_heart_rate_bpm, summary.max_heart_rate_bpm) == (60, 120)
    assert [round(h["mean_heart_rate_bpm"]) for h in summary.by_hour[:2]] == [60, 120]
    assert [h["readable_s"] for h in summary.by_hour] == [1800, 3600, 0.2]


def test_one_early_beat_in_a_new_hour_is_not_the_highest_rate():
    summary = summary_of(reading("N" * 3601, [0.9] + [1] * 3599 + [0.3]))
    assert summary.max_heart_rate_bpm == pytest.approx(60 * 8 / 7.3)


def sinus_intervals(seconds, seed=0):
    rng, intervals, now = np.random.default_rng(seed), [], 0.0
    while now < seconds:
        waves = 0.04 * np.sin(2 * np.pi * 0.1 * now) + 0.025 * np.sin(2 * np.pi * 0.27 * now)
        intervals.append(round(0.85 + waves + rng.normal(0, 0.01), 3))
        now += intervals[-1]
    return intervals


@pytest.mark.filterwarnings("ignore")
def test_variability_agrees_with_neurokit():
    intervals = sinus_intervals(1799)
    beats = reading("N" * len(intervals), intervals)
    ours, peaks = summary_of(beats).hrv, np.round(1000 * beats.times).astype(int)
    time = neurokit2.hrv_time(peaks, 1000).iloc[0]
    power = neurokit2.hrv_frequency(peaks, 1000, normalize=False).iloc[0]
    assert (ours.mean_nn_ms, ours.sdnn_ms, ours.rmssd_ms) == pytest.approx(
        tuple(time[["HRV_MeanNN", "HRV_SDNN", "HRV_RMSSD"]])
    )
    assert 100 * ours.pnn50 == pytest.approx(time["HRV_pNN50"], abs=0.1)
    assert ours.sdnn_index_ms == pytest.approx(time["HRV_SDNNI5"], rel=0.01)
    assert ours.sdann_ms == pytest.approx(time["HRV_SDANN5"], abs=0.1)
    assert (ours.lf_ms2, ours.hf_ms2, ours.lf_hf) == pytest.approx(
        tuple(power[["HRV_LF", "HRV_HF", "HRV_LFHF"]]), rel=0.03
    )


def test_variability_leaves_out_ectopy_af_and_gaps():
    intervals = np.array(sinus_intervals(1800))
    plain = summary_of(reading("N" * len(intervals), intervals)).hrv
    symbols = np.array(["N"] * len(intervals))
    symbols[50::100], symbols[500:700] = "V", "a"
    intervals[50::100] -= 0.3
    intervals[51::100] += 0.3
    intervals[500:700] = np.random.default_rng(1).uniform(0.4, 1.2, 200)
    spoilt = summary_of(reading(symbols, intervals, [(State.NOISE, 1000, 1040)])).hrv
    for name in ("sdnn_ms", "rmssd_ms", "lf_ms2", "hf_ms2"):
        assert getattr(spoilt, name) == pytest.approx(getattr(plain, name), rel=0.1)
    assert summary_of(reading("a" * 400)).hrv is None


@given(
    st.lists(
        st.tuples(st.sampled_from("NNVAEF/a"), st.floats(0.2, 4), st.integers(1, 30)), max_size=20
    ),
    st.lists(st.floats(0, 200), unique_by=round, max_size=6),
)
def test_any_reading_gives_ordered_episodes_and_a_consistent_summary(groups, edges):
    symbols = "".join(symbol * count for symbol, _, count in groups)
    intervals = [interval for _, interval, count in groups for _ in range(count)]
    spans = np.sort(edges)[: len(edges) // 2 * 2].reshape(-1, 2).tolist()
    beats = reading(symbols, intervals, [(State.NOISE, *span) for span in spans])
    episodes = find_episodes(beats)
    for kind in EPISODE_KINDS:
        assert (
            np.diff([0, *spans_of_kind(episodes, kind).ravel(), beats.duration_s]) > -1e-9
        ).all()
    summary = summarise(beats, episodes)
    json.dumps(asdict(summary), allow_nan=False)
    assert sum(hour["n_beats"] for hour in summary.by_hour) == summary.n_beats
    assert 0 <= (summary.af_burden or 0) <= 1
    if mean := summary.mean_heart_rate_bpm:
        assert summary.min_heart_rate_bpm - 1e-6 <= mean <= summary.max_heart_rate_bpm + 1e-6
