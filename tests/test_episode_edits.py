"""Every category of episode can be rejected, and its ends moved."""

import numpy as np
import pytest
from reviewed import KIND

from heartread.arrays import within
from heartread.beats.quality import State
from heartread.beats.reading import Reading, new_beats
from heartread.beats.stretches import Stretch, spans_of
from heartread.corrections.edits import EDIT, RulingEdit, corrected
from heartread.review.episode_edits import move, rejection
from heartread.rhythm.episodes import CATEGORY_BY_KEY
from heartread.rhythm.finding import find_episodes

START_S, END_S = 60.0, 100.0


def reading_with(symbols="N", interval=0.8, state=None, p_cycle=None, end_s=END_S, **fields):
    """Sinus rhythm at 75 a minute, and between START_S and `end_s` these beats or this state."""
    inner = np.arange(START_S, end_s, interval)
    before, after = np.arange(0.8, START_S - 0.4, 0.8), np.arange(inner[-1] + 0.8, 160, 0.8)
    beats = new_beats(np.concatenate([before, inner, after]).round(4))
    beats["confidence"], beats["width"], beats["quality"] = 1, 0.09, 1
    middle = beats[len(before) :][: len(inner)]
    middle["kind"] = np.resize([KIND[symbol] for symbol in symbols], len(inner))
    for name, value in fields.items():
        middle[name] = value
    stretches = [Stretch(state, START_S - 0.3, end_s - 0.3)] if state else []
    beats = beats[~within(beats["time"], spans_of(stretches))]
    atrial = np.arange(START_S, inner[-1] + 0.1, p_cycle) if p_cycle else []
    p_waves = np.concatenate([before, atrial, after]) - 0.16
    return Reading(beats, stretches, 160.0, p_waves)


READINGS = {
    "vf": reading_with(state=State.VF),
    "possible_vf": reading_with(state=State.POSSIBLE_VF),
    "silent": reading_with(state=State.SILENT),
    "sustained_vt": reading_with("V", 0.4),
    "vt": reading_with("V", 0.4, end_s=80),
    "ventricular_run": reading_with("V"),
    "svt": reading_with("A", 0.4),
    "supraventricular_run": reading_with("A"),
    "wide_complex_tachycardia": reading_with("N", 0.4, width=0.16),
    "third_degree_block": reading_with("N", 1.83, p_cycle=0.77),
    "av_block": reading_with("N", 1.6, p_cycle=0.8),
    "pause": reading_with("N", 39.0),
    "atrial_fibrillation": reading_with(af=True),
    "atrial_flutter": reading_with(af=True, flutter=True),
    "bundle_branch_block": reading_with("L", width=0.15, p_cycle=0.8),
    "pacing": reading_with("/"),
    "bradycardia": reading_with("N", 1.3),
    "marked_bradycardia": reading_with("N", 1.8),
    "tachycardia": reading_with("N", 0.5),
    "marked_tachycardia": reading_with("N", 0.35),
    "ventricular_bigeminy": reading_with("NV"),
    "ventricular_trigeminy": reading_with("NNV"),
    "supraventricular_bigeminy": reading_with("NA"),
    "supraventricular_trigeminy": reading_with("NNA"),
    "ventricular_couplet": reading_with("V", end_s=61),
    "supraventricular_couplet": reading_with("A", end_s=61),
}


def episodes_of(kind, reading, *edits):
    stored = [EDIT.validate_json(edit.model_dump_json(exclude_none=True)) for edit in edits]
    return [
        episode for episode in find_episodes(corrected(reading, stored)) if episode.kind == kind
    ]


def only(key):
    (episode,) = [e for e in find_episodes(READINGS[key]) if e.category.key == key]
    return episode, READINGS[key]


def test_no_finding_is_left_out_here():
    assert CATEGORY_BY_KEY.keys() - READINGS.keys() == {"af", "unreadable"}


@pytest.mark.parametrize("key", READINGS)
def test_a_rejected_episode_is_gone_and_leaves_no_pause(key):
    episode, reading = only(key)
    edit = rejection(episode, reading)
    assert not [e for e in episodes_of(episode.kind, reading, edit) if e.category.is_finding]
    assert not episodes_of("pause", reading, edit)


@pytest.mark.parametrize("shift_s", [-6.4, 6.4])
@pytest.mark.parametrize("key", [key for key in READINGS if "couplet" not in key])
def test_an_episode_keeps_its_kind_between_its_new_ends(key, shift_s):
    episode, reading = only(key)
    to = (episode.start_s + shift_s, episode.end_s + shift_s)
    moved = episodes_of(episode.kind, reading, move(episode, reading, to))
    (moved,) = [e for e in moved if e.category.is_finding]
    reach_s = 2.5 if episode.category.form == "cycles" else 0.9
    assert (moved.start_s, moved.end_s) == pytest.approx(to, abs=reach_s)
    for name in ("cause", "degree", "flutter"):
        assert getattr(moved, name) == getattr(episode, name)


def test_block_that_the_models_missed_is_marked_and_a_later_ruling_cuts_it():
    said = RulingEdit(kind="av_block", present=True, degree=3, start_s=20, end_s=50)
    denied = RulingEdit(kind="av_block", present=False, start_s=30, end_s=40)
    found = episodes_of("av_block", reading_with(), said, denied)
    assert [(e.start_s, e.end_s, e.degree, e.rate_bpm) for e in found] == [
        (20, 30, 3, 75),
        (40, 50, 3, 75),
    ]
