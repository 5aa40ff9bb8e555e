import io

import neurokit2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_af, render

import heartread
from heartread import InputError, Recording
from heartread.beats.reading import Reading, new_beats
from heartread.rhythm.variability import normal_to_normal


def sinus(seconds, seed=0):
    """Whole milliseconds, with breathing at 0.25 Hz, a wave at 0.1 Hz and a slow drift."""
    rng, intervals, time, drift = np.random.default_rng(seed), [], 0.0, 0.0
    while time < seconds:
        drift = 0.95 * drift + rng.normal(0, 8)
        waves = 25 * np.sin(2 * np.pi * 0.25 * time) + 30 * np.sin(2 * np.pi * 0.1 * time)
        intervals.append(round(850 + drift + waves + rng.normal(0, 5)))
        time += intervals[-1] / 1000
    return np.array(intervals, float)


INTERVALS = sinus(900)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("seconds", "seed"), [(299, 1), (900, 2)])
def test_clean_intervals_give_neurokits_figures(seconds, seed):
    intervals = sinus(seconds, seed)
    ours, peaks = heartread.hrv(intervals).iloc[0], np.cumsum([0, *intervals]).astype(int)
    time = neurokit2.hrv_time(peaks, 1000).iloc[0]
    power = neurokit2.hrv_frequency(peaks, 1000, normalize=False).iloc[0]
    assert ours["usable"] == pytest.approx(1)
    for name, theirs in {"mean_nn_ms": "MeanNN", "sdnn_ms": "SDNN", "rmssd_ms": "RMSSD"}.items():
        assert ours[name] == pytest.approx(time[f"HRV_{theirs}"])
    assert 100 * ours["pnn50"] == pytest.approx(time["HRV_pNN50"], abs=0.1)
    assert ours["triangular_index"] == pytest.approx(time["HRV_HTI"], rel=0.15)
    assert (ours["lf_ms2"], ours["hf_ms2"]) == pytest.approx(
        (power["HRV_LF"], power["HRV_HF"]), rel=0.05
    )
    assert (ours["lf_peak_hz"], ours["hf_peak_hz"]) == pytest.approx((0.1, 0.25), abs=0.005)
    if seconds < 300:  # its nonlinear measures are slow
        shape = neurokit2.hrv_nonlinear(peaks, 1000).iloc[0]
        pairs = {"sd1_ms": "SD1", "sd2_ms": "SD2", "sample_entropy": "SampEn"}
        pairs |= {"dfa_alpha1": "DFA_alpha1", "dfa_alpha2": "DFA_alpha2"}
        for name, theirs in pairs.items():
            assert ours[name] == pytest.approx(shape[f"HRV_{theirs}"], rel=0.01), name


def test_deceleration_capacity_of_a_known_wave():
    intervals = np.tile([800, 810, 820, 810], 100)  # (820 + 810 - 810 - 800) / 4
    row = heartread.hrv(intervals).iloc[0]
    assert (row["deceleration_capacity_ms"], row["acceleration_capacity_ms"]) == pytest.approx(
        (5, -5), abs=0.05
    )


@given(st.sets(st.integers(1, 100), max_size=15), st.sampled_from(["early", "missed", "false"]))
def test_wrong_beats_are_left_out(places, fault):
    beats, at = np.cumsum(INTERVALS), 10 * np.array(sorted(places), int)
    if fault == "early":
        beats[at] -= 280
    else:
        beats = np.delete(beats, at) if fault == "missed" else np.append(beats, beats[at] + 380)
    spoilt = heartread.hrv(np.diff(np.sort(beats), prepend=0)).iloc[0]
    for name, value in heartread.hrv(INTERVALS).iloc[0][["rmssd_ms", "sdnn_ms"]].items():
        assert spoilt[name] == pytest.approx(value, rel=0.03)
    assert (spoilt["usable"] < 0.9999) == bool(places)


@given(st.lists(st.floats(0, 5000) | st.just(np.nan), max_size=200), st.floats(5, 500))
def test_windows_share_out_any_intervals(odd, window_s):
    intervals = np.concatenate([INTERVALS[:250], odd])
    whole, table = heartread.hrv(intervals).iloc[0], heartread.hrv(intervals, window_s)
    assert table["usable"].between(0, 1).all()
    assert not np.isinf(table.to_numpy(float)).any()
    dropped = 0 if table["end_s"].iloc[-1] == whole["end_s"] else window_s / 2 / 0.2 + 1
    assert 0 <= whole["n_intervals"] - table["n_intervals"].sum() <= dropped


def test_the_spectrum_holds_the_band_powers():
    windows = {"rest": (0, 300), "short": (300, 320)}
    table = heartread.hrv(INTERVALS, windows=windows)
    spectrum = heartread.hrv_spectrum(INTERVALS, windows=windows)
    assert spectrum["rest"][0.15:0.4].sum() / 300 == pytest.approx(table["hf_ms2"]["rest"], 0.05)
    assert spectrum["short"].isna().all()
    assert table.loc["short", ["rmssd_ms", "hf_ms2"]].isna().tolist() == [False, True]


def lines(template, values=INTERVALS):
    return "".join(template.format(ms=ms, s=ms / 1000, at=at) for at, ms in enumerate(values))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (lines("{ms:.0f}\n"), "ascii"),
        ("# from a strap\n\n" + lines("{s}\r\n"), "utf-8-sig"),
        (lines("{s}\n").replace(".", ","), "utf-16"),
        ("Durée\n" + lines("{s}\n").replace(".", ","), "cp1252"),
        (lines("{ms:.0f},"), "ascii"),
        ("Phone timestamp;RR-interval [ms]\n" + lines("2024-03-05T10:00:00;{ms:.0f}\n"), "ascii"),
        ("Night 2\n\nRR\nms\n" + lines("{ms:.0f}\n"), "ascii"),
        ("beat,rr\n" + lines("{at},{ms:.0f}\n"), "ascii"),
        ('"time"\t"IBI"\n' + lines('{at}\t"{s}"\n'), "ascii"),
    ],
    ids=range(9),
)
def test_files_as_they_are_saved(tmp_path, text, encoding):
    (path := tmp_path / "rr.txt").write_bytes(text.encode(encoding))
    pd.testing.assert_frame_equal(heartread.hrv(path), heartread.hrv(INTERVALS), rtol=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (lines("{at},{ms:.0f}\n"), "only rise"),
        (lines("{at} {s}\n"), "which column"),
        ("800\n810\nartefact\n805\n", "line 3"),
        ("", "no intervals"),
    ],
    ids=range(4),
)
def test_unclear_files_are_refused(tmp_path, text, cause):
    (path := tmp_path / "rr.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        heartread.hrv(path)


@pytest.mark.parametrize(
    ("intervals", "options", "cause"),
    [
        (INTERVALS / 1000, {}, "not seconds"),
        (np.cumsum(INTERVALS), {}, "times"),
        ([], {}, "one row"),
        ([800, -5], {}, "negative"),
        (INTERVALS, {"window_s": 0}, "window_s"),
        (INTERVALS, {"window_s": 60, "step_s": 1e-6}, "limit"),
        (INTERVALS, {"windows": {"late": (60_000, 120_000)}}, "after the end"),
        (INTERVALS, {"windows": {"a": (0, 9)}, "by_hour": True}, "no others"),
    ],
)
def test_wrong_arguments_are_named(intervals, options, cause):
    with pytest.raises(InputError, match=cause):
        heartread.hrv(intervals, **options)


def test_an_ecg_gives_its_hearts_figures_and_its_breathing(cli, tmp_path):
    times = np.cumsum(INTERVALS[:212]) / 1000
    samples = render(times, "N" * len(times), times[-1] + 0.5, 128)
    samples *= 1 + 0.08 * np.sin(2 * np.pi * 0.3 * np.arange(len(samples)) / 128)[:, None]
    analysis = heartread.analyze(Recording(samples, 128))
    ours, true = analysis.hrv(respiration=True).iloc[0], heartread.hrv(INTERVALS[1:212]).iloc[0]
    for name in ("rmssd_ms", "sdnn_ms", "hf_ms2", "dfa_alpha1"):
        assert ours[name] == pytest.approx(true[name], rel=0.02)
    assert ours["breaths_per_min"] == pytest.approx(18, abs=0.5)
    assert ours["rmssd_ms"] == analysis.summary.hrv.rmssd_ms
    saved = analysis.save(tmp_path, html=False)[0]
    code, printed = cli("hrv", saved, "--windows", "rest=0:60", "--windows", "task=60:170")
    expected = analysis.hrv(windows={"rest": (0, 60), "task": (60, 170)})
    table = pd.read_csv(io.StringIO(printed), index_col="window")
    assert code == 0
    pd.testing.assert_frame_equal(table, expected, atol=1e-3)


def test_a_few_regular_beats_in_fibrillation_give_no_figures():
    ecg = make_af(100)
    analysis = heartread.analyze(Recording(ecg.samples, ecg.fs))
    analysis.reading.beats["af"][40:67] = False
    edited = analysis.with_edits([])
    assert 10 < edited.beats["nn"].sum() < 27
    assert edited.summary.hrv is None
    assert edited.hrv()[["rmssd_ms", "sdnn_ms"]].isna().all(axis=None)


@pytest.mark.parametrize(("quality", "n_left_out"), [(0.95, 0), (0.5, 3)])
def test_timing_overrules_the_labels_only_in_poor_signal(quality, n_left_out):
    times = np.cumsum(INTERVALS[:100]) / 1000
    beats = new_beats(np.insert(times, 50, times[49] + 0.4))
    beats["quality"] = quality
    assert (~normal_to_normal(Reading(beats, [], 100))[1:]).sum() == n_left_out


@pytest.mark.parametrize("long", ["1,007", "1.007"])
def test_a_mark_for_thousands_is_no_decimal_point(tmp_path, long):
    (path := tmp_path / "rr.csv").write_text(f"beat;RR\n1;{long}\n" + "2;990\n3;980\n" * 4)
    assert heartread.hrv(path)["end_s"][0] == pytest.approx(1.007 + 4 * 1.97)
