"""AV block and wide rhythms, from beats and P waves that are given and not detected."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_episodes import reading

from heartread.rhythm.episodes import spans_of_kind
from heartread.rhythm.finding import find_episodes

DROPPED = np.nan


def conducting(delays, cycles=0.8, hidden=False):
    """A P wave for each delay, which is its PR interval."""
    p_waves = np.cumsum(np.broadcast_to(cycles, len(delays)))
    conducted = ~np.isnan(delays)
    times = (p_waves + delays)[conducted]
    beats = reading("N" * len(times), np.diff(times, prepend=0))
    return replace(beats, p_waves=p_waves[conducted] if hidden else p_waves)


def blocks(beats):
    return [e.degree for e in find_episodes(beats) if e.kind == "av_block"]


def kinds(beats):
    return sorted({e.kind for e in find_episodes(beats)})


@pytest.mark.parametrize(
    "delays",
    [
        [0.16, 0.26, DROPPED] * 10,
        [0.16] * 10 + [DROPPED] + [0.16] * 10,
        [0.16, DROPPED] * 6,
        [0.16, DROPPED, DROPPED] * 6,
    ],
    ids=["Wenckebach", "one beat dropped", "two to one throughout", "three to one"],
)
def test_second_degree_block_is_one_episode(delays):
    assert blocks(conducting(delays)) == [2]


def test_wenckebach_is_known_by_its_pr_intervals_when_the_dropped_p_wave_is_hidden():
    assert blocks(conducting([0.16, 0.22, 0.26, 0.28, DROPPED] * 4, hidden=True)) == [2]
    assert blocks(conducting([0.16, 0.16, 0.16, 0.16, DROPPED] * 4, hidden=True)) == []


def test_three_to_one_block_is_found_when_one_p_wave_hides_in_each_t_wave():
    beats = conducting([0.2, DROPPED, DROPPED] * 6, 0.54)
    assert blocks(replace(beats, p_waves=np.delete(beats.p_waves, slice(1, None, 3)))) == [2]


def test_block_begins_with_its_first_dropped_beat():
    episodes = find_episodes(conducting([0.16] * 30 + [DROPPED, 0.16] * 20))
    assert spans_of_kind(episodes, "av_block").ravel() == pytest.approx([24.16, 56.16])


def test_a_blocked_premature_atrial_beat_is_no_block():
    assert blocks(conducting([0.16, DROPPED] * 20, [0.9, 0.42] * 20)) == []
    assert blocks(conducting([0.16] * 9 + [DROPPED, 0.16], [0.8] * 9 + [0.45, 0.9])) == []


def test_the_p_wave_lost_to_a_ventricular_beat_is_no_block():
    beats = reading("NNNV" * 8, [1.15, 0.8, 0.8, 0.45] * 8)
    assert blocks(replace(beats, p_waves=np.arange(0.99, 25, 0.8))) == []


def test_a_stray_wave_in_slow_sinus_rhythm_is_no_block():
    beats = conducting([0.16] * 30, 1.3)
    stray = beats.p_waves[[5, 6, 15]] + 0.65
    assert blocks(replace(beats, p_waves=np.sort([*beats.p_waves, *stray]))) == []


@pytest.mark.parametrize("symbol", "NSE")
@pytest.mark.parametrize("n_beats", [6, 50])
def test_complete_block_is_no_run_of_ectopic_beats(symbol, n_beats):
    beats = reading(symbol * n_beats, 1.63)
    p_waves = np.arange(0.1, beats.duration_s, 0.71)
    visible = np.abs(p_waves[:, None] - beats.times).min(axis=1) > 0.06
    beats = replace(beats, p_waves=p_waves[visible])
    assert blocks(beats) == [3]
    assert set(kinds(beats)) <= {"av_block", "bradycardia"}


def test_a_standstill_is_a_pause_and_block_but_a_sinus_arrest_only_a_pause():
    delays = [0.16] * 10 + [DROPPED] * 12 + [0.16] * 10
    assert kinds(conducting(delays)) == ["av_block", "pause"]
    assert blocks(conducting(delays)) == [3]
    assert kinds(conducting(delays, hidden=True)) == ["pause"]


@given(st.lists(st.floats(0.45, 2.5), min_size=3, max_size=60), st.floats(0.1, 0.35))
def test_no_block_is_found_where_every_p_wave_is_conducted(cycles, delay):
    assert blocks(conducting([delay] * len(cycles), cycles)) == []


@given(st.lists(st.floats(0.2, 4), max_size=40), st.lists(st.floats(0.2, 1.2), max_size=90))
def test_episodes_of_block_never_overlap(intervals, cycles):
    beats = reading("N" * len(intervals), intervals)
    p_waves = np.cumsum(cycles)
    episodes = find_episodes(replace(beats, p_waves=p_waves[p_waves < beats.duration_s]))
    assert (np.diff([0, *spans_of_kind(episodes, "av_block").ravel(), beats.duration_s]) >= 0).all()


def wide(symbols, intervals, widths):
    beats = reading(symbols, intervals)
    beats.beats["width"] = widths
    return beats


def test_a_fast_wide_rhythm_of_unknown_origin_is_named_as_such():
    assert kinds(wide("N" * 25, 0.4, 0.15)) == ["wide_complex_tachycardia"]
    assert kinds(wide("NVAAVNAAV" * 3, 0.4, 0.15)) == ["wide_complex_tachycardia"]
    assert kinds(wide("V" * 25, 0.4, 0.15)) == ["wide_complex_tachycardia"]
    assert kinds(wide("V" * 25, 0.4, 0.18)) == ["ventricular_run"]
    after_sinus = wide("N" * 8 + "V" * 25, [0.8] * 8 + [0.4] * 25, [0.09] * 8 + [0.15] * 25)
    assert kinds(after_sinus) == ["ventricular_run"]
    assert kinds(wide("N" * 25, 0.4, 0.09)) == []


def test_a_fast_wide_rhythm_is_conducted_if_p_waves_or_slower_beats_show_it():
    sinus = wide("L" * 25, 0.5, 0.15)
    assert kinds(replace(sinus, p_waves=sinus.times - 0.18)) == ["bundle_branch_block"]
    sudden = wide("L" * 10 + "A" * 20, [0.9] * 10 + [0.4] * 20, 0.15)
    assert kinds(sudden) == ["bundle_branch_block", "supraventricular_run"]


def test_bundle_branch_block_lasts_through_ectopic_beats_and_needs_wide_ones():
    symbols = "N" * 10 + "RRRRVRRNRRRR" + "N" * 10
    (block,) = find_episodes(wide(symbols, 0.8, 0.14))
    assert (block.kind, block.n_beats) == ("bundle_branch_block", 11)
    assert kinds(wide(symbols, 0.8, 0.1)) == []


def test_an_episode_of_af_says_whether_it_is_flutter():
    beats = reading("a" * 40 + "N" * 20 + "a" * 40)
    beats.beats["flutter"][5:40] = True
    assert [e.flutter for e in find_episodes(beats)] == [True, False]
