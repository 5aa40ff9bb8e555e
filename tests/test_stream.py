import io
import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_af, make_ecg, render

from heartread import InputError, Model, Recording, Stream, analyze

PATTERN = "NNNNNVNNNNANN"
ECG = make_ecg(60, pattern=PATTERN)


def streamed(pieces, fs=250, leads=2):
    stream = Stream(fs, leads)
    return pd.concat([*map(stream.push, pieces), stream.flush()], ignore_index=True)


@cache
def whole():
    return streamed([ECG.samples])


@pytest.mark.parametrize("fs", [100, 128, 199.7, 250, 257, 360, 1000])
def test_every_beat_comes_within_five_seconds_also_before_a_pause_or_a_gap(fs):
    ecg = make_ecg(90, fs, PATTERN)
    heard = (ecg.times < 30) | (ecg.times > 38)
    samples = render(ecg.times[heard], np.array(ecg.symbols)[heard], 90, fs)
    samples[ecg.span(ecg.times[-20] + 0.5, 90)] = np.nan
    stream, size, found = Stream(fs, ["II", "V1"]), int(fs / 10), []
    for start in range(0, len(samples), size):
        found.append(stream.push(samples[start : start + size]))
        assert (start / fs - found[-1]["time_s"] < 5).all()
    assert stream.flush().empty
    beats = pd.concat(found)
    np.testing.assert_allclose(beats["time_s"], ecg.times[heard][:-19], atol=0.04)
    assert np.mean(beats["type"] == np.array(ecg.symbols)[heard][:-19]) > 0.97


@given(st.lists(st.integers(0, 15_000), max_size=30))
def test_the_cuts_do_not_matter(cuts):
    pd.testing.assert_frame_equal(streamed(np.split(ECG.samples, sorted(cuts))), whole())


def test_single_samples_in_a_buffer_that_is_used_again():
    stream, buffer, found = Stream(250), np.empty(1), []
    for buffer[0] in ECG.samples[:2500, 0]:
        found += stream.push(buffer)["time_s"].tolist()
    np.testing.assert_allclose(found, ECG.times[: len(found)], atol=0.04)
    assert len(found) >= 6


def size_of(stream):
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.persistent_id = lambda thing: "model" if isinstance(thing, Model) else None
    pickler.dump(stream)
    return file.tell()


def test_memory_does_not_grow():
    stream, sizes = Stream(250, 2), []
    for _ in range(13):
        stream.push(ECG.samples)
        sizes.append(size_of(stream))
    assert sizes[-1] < 1.01 * sizes[9] < 1_000_000


def test_vf_gives_no_beats_and_is_an_episode_within_seconds():
    samples, t = ECG.samples.copy(), np.arange(30 * 250) / 250
    wave = (0.6 + 0.25 * np.sin(1.3 * t)) * np.sin(2 * np.pi * 4.8 * t + 2.5 * np.sin(1.9 * t))
    samples[ECG.span(30, 60)] = wave[:, None] * [1, -0.7]
    stream = Stream(250, 2)
    assert stream.episodes == []
    assert stream.push(samples[: 40 * 250])["time_s"].max() < 31
    assert stream.episodes[-1].kind == "vf"
    assert stream.push(samples[40 * 250 :]).empty
    assert stream.flush().empty
    assert (stream.episodes[-1].start_s, stream.episodes[-1].end_s) == pytest.approx(
        (30, 60), abs=2
    )


def test_a_tachycardia_keeps_its_label_and_its_episodes_outlast_what_is_held():
    intervals = np.concatenate([[0.85] * 30, [4], [0.85] * 60, np.linspace(0.44, 0.36, 1200)])
    times = np.cumsum(intervals)
    samples = render(times, np.repeat(["N", "V"], [91, 1200]), times[-1] + 0.3, 250)
    stream = Stream(250, 2)
    beats = pd.concat([stream.push(samples), stream.flush()])
    assert np.mean(beats["label"][91:] == "V") > 0.98
    expected = analyze(Recording(samples, 250)).episodes
    assert {"pause", "ventricular_run"} <= {episode.kind for episode in expected}
    for live, whole in zip(stream.episodes, expected, strict=True):
        assert vars(live) == pytest.approx(vars(whole), abs=0.2)


def test_af_has_no_premature_beats():
    assert np.mean(streamed([make_af().samples])["label"] == "N") > 0.95


def test_noise_gives_no_beats():
    assert streamed([np.random.default_rng(0).normal(size=(30_000, 2))]).empty


def test_misuse_is_named():
    with pytest.raises(InputError, match="sampling rate"):
        Stream(5)
    stream = Stream(250, 2)
    with pytest.raises(InputError, match=r"\(time, 2\)"):
        stream.push(np.zeros(100))
    assert stream.push([]).empty
    assert stream.flush().empty
    with pytest.raises(InputError, match="flushed"):
        stream.push(ECG.samples)


@pytest.fixture
def piped(cli, monkeypatch):
    def run(content, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return cli("stream", *options)

    return run


TABLE = pd.DataFrame(ECG.samples, columns=["II", "V1"]).round(4)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TABLE.to_csv(index=False, header=False), ["--fs", 250]),
        ("Bed 4\r\nfs: 250\r\n" + TABLE.to_csv(index=False, sep=";", decimal=","), []),
        (TABLE.assign(time=TABLE.index / 250).to_csv(index=False, sep="\t"), []),
        ((ECG.samples * 1000).astype("<i2"), ["--fs", 250, "--leads", "a,b", "--format", "int16"]),
    ],
    ids=["plain", "title", "time", "binary"],
)
def test_the_command_reads_text_and_numbers(piped, content, options):
    code, printed = piped(
        content.encode() if isinstance(content, str) else bytes(content), *options
    )
    beats = pd.read_csv(io.StringIO(printed))
    assert (code, beats["type"].tolist()) == (0, ECG.symbols)
    np.testing.assert_allclose(beats["time_s"], ECG.times, atol=0.04)


def test_dropped_packets_keep_later_beats_at_their_times(piped):
    table = TABLE.assign(time=TABLE.index / 250).drop(range(5000, 7500))
    beats = pd.read_csv(io.StringIO(piped(table.to_csv(index=False).encode())[1]))
    np.testing.assert_allclose(beats["time_s"].tail(30), ECG.times[-30:], atol=0.04)


def test_the_command_names_bad_input(piped):
    assert "--fs" in piped(TABLE.to_csv(index=False).encode())[1]
    assert "--format" in piped(bytes(1000), "--fs", 250)[1]
    code, printed = piped(
        TABLE.to_csv(index=False, header=False).encode() * 3 + b"II,V1\n", "--fs", 250
    )
    assert (code, "'II' is no number" in printed, ",V,V," in printed) == (1, True, True)


def test_beats_come_out_while_the_pipe_is_open():
    command = [sys.executable, "-m", "heartread", "stream", "--fs", "250"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as live:
        print(TABLE.head(1500).to_csv(index=False), end="", file=live.stdin, flush=True)
        assert live.stdout.readline().startswith("time_s")
        assert float(live.stdout.readline().split(",")[0]) == pytest.approx(0.6, abs=0.04)
        live.communicate()
    assert live.returncode == 0


def test_atrial_runs_over_a_slow_sinus_node_are_labelled_as_they_come():
    shapes = np.array(list("NAAAANAAANAAAAAA" * 12))
    jitter = np.random.default_rng(0).normal(1, 0.03, len(shapes))
    times = np.cumsum(np.where(shapes == "N", 1.7, 0.7) * jitter)
    stream = Stream(250, 2)
    beats = pd.concat([stream.push(render(times, shapes, times[-1] + 1, 250)), stream.flush()])
    assert np.mean((beats["label"] == "S") == (shapes == "A")) > 0.9
