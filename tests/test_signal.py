import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from heartread.signal.beat_windows import BEFORE, cut_beats
from heartread.signal.conditioning import BEAT_FS, Conditioner, condition
from heartread.signal.windows import SlidingWindow

cuts = st.lists(st.floats(0, 1), max_size=12).map(sorted)


def split(items, shares):
    return np.split(items, [int(share * len(items)) for share in shares])


@given(cuts, st.integers(1, 5), st.integers(0, 15), st.integers(0, 9))
def test_windows_hand_out_each_item_once_with_its_context(shares, step, before, after):
    windows, seen = SlidingWindow(before, after, step), []
    pieces = split(np.arange(100), shares)
    for piece in pieces:
        if window := windows.push(piece, last=piece is pieces[-1]):
            new = window.data[window.start : window.stop]
            assert window.data[0] == window.origin == max(new[0] - before, 0)
            assert new[0] % step == 0
            assert window.data[-1] >= min(new[-1] + after, 99)
            seen += new.tolist()
    assert seen == list(range(100))


@given(st.floats(100, 2000), cuts)
def test_conditioning_is_the_same_wherever_it_is_cut(fs, shares):
    samples = np.random.default_rng(0).normal(500, 1, (int(6 * fs), 2))
    samples[: int(fs), 0] = samples[int(2 * fs) : int(3.5 * fs), 1] = np.nan
    whole = Conditioner(fs, 2).push(samples, last=True)
    conditioner = Conditioner(fs, 2)
    parts = [*map(conditioner.push, split(samples, shares)), conditioner.push(samples[:0], True)]
    np.testing.assert_allclose(np.concatenate(parts), whole, atol=1e-5)


@example(2048)
@example(20_000)
@example(19_999.7)
@given(st.floats(100, 2000))
def test_the_passband_comes_through_without_delay(fs):
    signal, rate = condition(1000 + np.sin(20 * np.pi * np.arange(8 * fs) / fs)[:, None], fs)
    assert rate == pytest.approx(BEAT_FS, rel=0.011)
    expected = np.sin(20 * np.pi * np.arange(len(signal)) / rate)
    np.testing.assert_allclose(signal[BEAT_FS:-BEAT_FS, 0], expected[BEAT_FS:-BEAT_FS], atol=0.02)


@pytest.mark.parametrize(("hertz", "most"), [(0.15, 0.04), (50, 0.02), (60, 0.02)])
def test_wander_and_mains_are_removed(hertz, most):
    signal, _ = condition(np.sin(2 * np.pi * hertz * np.arange(10000) / 500)[:, None], 500)
    assert np.abs(signal[2 * BEAT_FS : -2 * BEAT_FS]).max() < most


@given(st.floats(100, 200))
def test_beats_are_cut_between_samples(position):
    wave = cut_beats(np.sin(np.arange(400) / 5)[:, None], np.array([position]))[0, 0]
    expected = np.sin((position - BEFORE + np.arange(len(wave))) / 5)
    np.testing.assert_allclose(wave, expected, atol=1e-3)
