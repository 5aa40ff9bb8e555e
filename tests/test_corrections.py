import json
import os
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import wfdb
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewed import MISSING_S, VF_S, family_of, planted, session_in, spans
from synthetic import make_ecg, write_annotations, write_edf, write_wfdb

from heartread import InputError, Model, Recording, analyze, read
from heartread.arrays import within
from heartread.beats.stretches import spans_of
from heartread.corrections.edits import BeatEdit, GroupEdit, StretchEdit, corrected
from heartread.corrections.journal import Journal
from heartread.corrections.stretches import Mark
from heartread.datasets.annotated import read_reference
from heartread.review.session import ReviewSession
from heartread.review.views import doubts
from heartread.rhythm.finding import find_episodes

ECG = make_ecg(120, pattern="NNNNNVNNNNANN")
RECORDING = Recording(ECG.samples, 250, ["II", "V1"])


@cache
def machine():
    return analyze(RECORDING)


@pytest.fixture
def session(tmp_path):
    return ReviewSession(machine(), Journal(tmp_path / "a.corrections.jsonl", RECORDING), "a")


def test_families_part_the_shapes_and_hold_every_beat_once():
    assert [(f.label, len(f.members)) for f in machine().families] == [
        (label, ECG.symbols.count(symbol)) for label, symbol in ("NN", "SA", "VV")
    ]
    flipped = ECG.samples.copy()
    flipped[ECG.span(80, 120)] *= -1
    families = analyze(Recording(flipped, 250)).families
    second = next(f for f in families if (f.label, f.shape) == ("N", 1))
    assert ECG.times[second.members].min() > 79
    assert sorted(np.concatenate([f.members for f in families])) == list(range(len(ECG.times)))


def test_evidence_comes_from_the_sequence_that_gave_the_label():
    for row in (0, 5, 70, 75, len(ECG.times) - 1):
        evidence, beat = machine().beat_evidence(row), machine().beats.iloc[row]
        assert evidence.probabilities[beat["label"]] == pytest.approx(beat["confidence"], abs=0.01)
        assert sum(evidence.lead_weights) == pytest.approx(1, abs=1e-3)
        assert all(abs(part.start_s - beat["time_s"]) < 0.5 for part in evidence.parts)
        assert all(np.abs(ECG.times - time).min() < 0.04 for time, _ in evidence.attended)


def test_episodes_and_summary_follow_each_action_and_undo(session):
    session.label_beat(ECG.times[4], "V")
    assert session.analysis.summary.episodes_by_kind["ventricular_couplet"] == 1
    session.label_beat((ECG.times[4] + ECG.times[5]) / 2, "V")
    assert session.analysis.summary.longest_ventricular_run == 3
    assert session.analysis.beat_evidence(5) is None
    for time in ECG.times[27:30]:
        session.label_beat(time, "")
    assert session.analysis.summary.longest_pause_s == pytest.approx(3.3, abs=0.2)
    session.mark(StretchEdit(mark="unreadable", start_s=20, end_s=40))
    assert (session.analysis.summary.longest_pause_s, session.analysis.summary.readable_s) == (
        None,
        100,
    )
    with pytest.raises(InputError, match="readable signal"):
        session.label_beat(30, "N")
    session.mark(StretchEdit(mark="af", start_s=60, end_s=120))
    assert session.analysis.summary.af_burden == pytest.approx(0.6, abs=0.01)
    assert "S" not in set(session.analysis.beats.query("time_s > 60")["label"])
    for _ in range(7):
        session.undo()
    assert session.whole_analysis().to_dict() == machine().to_dict()
    with pytest.raises(InputError, match="nothing to undo"):
        session.undo()


def test_one_action_relabels_a_family_but_keeps_single_corrections(session):
    session.label_beat(ECG.times[5], "N")
    session.label_family(family_of(session, "V"), "F")
    counts = session.analysis.summary.beats_by_label
    assert (counts["V"], counts["F"]) == (0, ECG.symbols.count("V") - 1)
    assert session.analysis.beats["label"][5] == "N"


def test_the_least_certain_beats_come_first_until_they_are_labelled(session):
    first, second = doubts(session.reading, 2)
    assert session.machine.beats["confidence"][first] == session.machine.beats["confidence"].min()
    session.label_beat(session.machine.times[first], "N")
    assert doubts(session.reading, 1).tolist() == [second]


SECONDS = st.floats(0, 125)
EDITS = st.builds(BeatEdit, symbol=st.sampled_from(["N", "V", ""]), times=st.tuples(SECONDS))
EDITS |= st.builds(
    StretchEdit,
    mark=st.sampled_from(get_args(Mark)),
    start_s=SECONDS,
    end_s=SECONDS,
)


TORN = GroupEdit(action="label", start_s=1, end_s=2, steps=[BeatEdit(symbol="V", times=(1.5,))])


@given(
    st.lists(st.sampled_from(["undo", "redo", "finish"]) | EDITS, max_size=12), st.integers(1, 3)
)
def test_any_actions_survive_a_kill_in_the_middle_of_a_write(tmp_path_factory, actions, n_lost):
    journal = Journal(tmp_path_factory.mktemp("review") / "a.jsonl", RECORDING)
    journal.add(BeatEdit(symbol="V", times=(0.6,)))
    for action in actions:
        with suppress(InputError):  # nothing to undo or redo
            getattr(journal, action)() if isinstance(action, str) else journal.add(action)
    with journal.path.open("ab") as file:
        file.write(TORN.model_dump_json().encode()[:-n_lost])
    reopened = Journal(journal.path, RECORDING)
    for name in ("edits", "undone", "reviewed"):
        assert getattr(reopened, name) == getattr(journal, name)
    reopened.add(BeatEdit(symbol="", times=(0.6,)))
    assert Journal(journal.path, RECORDING).edits == reopened.edits
    analysis = planted().with_edits(reopened.edits)
    assert analysis.beats["time_s"].diff().min() > 0.1 or len(analysis.beats) < 2
    json.dumps(analysis.to_dict(), allow_nan=False)


@settings(max_examples=150)
@given(
    st.lists(
        st.builds(
            StretchEdit,
            mark=st.sampled_from([mark for mark in get_args(Mark) if mark != "pause"]),
            start_s=st.integers(120, 160),
            end_s=st.integers(130, 190),
        ),
        max_size=6,
    )
)
def test_no_mark_but_pause_makes_a_pause(edits):
    reading = corrected(planted().reading, edits)
    edges = spans_of(reading.stretches).ravel()
    assert (np.diff(edges) >= 0).all() and not within(reading.times, edges).any()
    assert "pause" not in {episode.kind for episode in find_episodes(reading)}


def test_a_pause_can_be_stated_over_vf_but_not_over_missing_signal(tmp_path):
    session = session_in(tmp_path)
    session.mark(StretchEdit(mark="pause", start_s=VF_S[0], end_s=VF_S[1]))
    session.mark(StretchEdit(mark="pause", start_s=MISSING_S[0], end_s=MISSING_S[1]))
    assert spans(session.analysis, "pause") == [pytest.approx(VF_S, abs=1)]
    assert spans(session.analysis, "unreadable") == [MISSING_S]


def test_rejecting_af_brings_back_the_premature_beats_that_it_overruled(tmp_path):
    session = session_in(tmp_path)
    overruled = session.reading.beats["supraventricular_outside_af"]
    session.reject(next(episode for episode in session.analysis.episodes if episode.kind == "af"))
    assert "".join(session.reading.labels[overruled]) == "S" * 6


# Written by 0.3.0 for this recording with 100 to 110 s missing, and below it the labels it gave.
STORED = """\
{"format_version":1,"n_samples":30000,"fs":250.0,"lead_digests":["9b539832382adfaf","a303fa64b6e8fe74"]}
{"symbol":"L","times":[1.4448]}
{"symbol":"","times":[2.2731]}
{"symbol":"E","times":[6.883542185206354]}
{"symbol":"F","times":[4.4535,15.0657,25.7411,36.4592,47.1995,57.8865,68.5779,79.2636,89.8644,111.2311]}
{"mark":"unreadable","start_s":20.0,"end_s":40.0}
{"mark":"clear","start_s":30.0,"end_s":45.0}
{"mark":"vf","start_s":50.0,"end_s":56.0}
{"mark":"af","start_s":60.0,"end_s":95.0}
{"mark":"clear","start_s":90.0,"end_s":97.0}
{"mark":"unreadable","start_s":0.0,"end_s":10.0}
{"undo":true}
{"mark":"clear","start_s":98.0,"end_s":112.0}
"""
LABELS_THEN = (
    "NNNNFNNVNNSNNNNNNNFNNNNSNNNNNNNFNNNNSNNNNNNNFNNNNFNNNNNNNNNNNNF"
    "NNNNNNNNNNNNFNNNNNNNNNNNNFNNNNNNNNNNNNFNNNNSNNNN"
)


def test_corrections_of_the_first_release_keep_their_meaning_but_invent_no_pause(tmp_path):
    samples = ECG.samples.copy()
    samples[ECG.span(100, 110)] = np.nan
    (path := tmp_path / "a.corrections.jsonl").write_text(STORED)
    analysis = analyze(Recording(samples, 250, ["II", "V1"]), corrections=path)
    # 0.3.0 lost this S to AF that was cleared again.
    assert "".join(analysis.beats["label"]) == LABELS_THEN[:93] + "S" + LABELS_THEN[94:]
    assert analysis.beats["type"][:8].tolist() == [*"NLNNFNN", ""]
    assert (analysis.summary.n_corrected_beats, analysis.reviewed) == (11, False)
    # The deleted beat leaves its P wave, and 0.3.0 did not look for block.
    then = [episode for episode in analysis.episodes if episode.kind != "av_block"]
    assert all(episode.end_s < 4 for episode in analysis.episodes if episode not in then)
    assert [(e.kind, e.cause, round(e.start_s), round(e.end_s)) for e in then] == [
        ("unreadable", "marked", 20, 30),
        ("vf", None, 50, 56),
        ("af", None, 60, 90),
        ("unreadable", "missing", 100, 110),  # which 0.3.0 made a pause
    ]
    assert path.read_text() == STORED


def test_a_file_of_format_one_opens(tmp_path, session):
    session.label_beat(0.6, "N")
    identity = json.loads(session.journal.path.read_text().splitlines()[0])
    assert identity.keys() == {"format_version", "n_samples", "fs", "lead_digests"}
    lines = ['{"symbol":"F","times":[0.6]}', '{"mark":"vf","start_s":9,"end_s":20}']
    lines += ['{"mark":"unreadable","start_s":30,"end_s":40}', '{"undo":true}']
    (tmp_path / "old").write_text("\r\n".join([json.dumps(identity), *lines]))
    analysis = analyze(RECORDING, corrections=tmp_path / "old")
    summary = analysis.summary
    assert (analysis.beats["label"][0], summary.vf_s, summary.readable_s) == ("F", 11, 120)


def test_corrections_belong_to_one_recording_in_any_of_its_leads_and_units(session):
    session.label_beat(0.6, "F")
    path, before = session.journal.path, session.journal.path.read_bytes()
    one_lead = Recording(ECG.samples[:, 1] * 1000, 250)
    assert analyze(one_lead, corrections=path).beats["label"][0] == "F"
    with pytest.raises(InputError, match="another recording"):
        analyze(Recording(make_ecg(120, seed=1).samples, 250), corrections=path)
    path.write_bytes(before + b'{"symbol":"?"}\n')
    with pytest.raises(InputError, match="line 3"):
        analyze(RECORDING, corrections=path)


def test_two_reviews_cannot_spoil_one_file(session):
    other = ReviewSession(machine(), Journal(session.journal.path, RECORDING), "a")
    session.label_beat(0.6, "F")
    with pytest.raises(InputError, match="another program"):
        other.label_beat(0.6, "V")
    assert Journal(session.journal.path, RECORDING).edits == session.journal.edits
    assert other.analysis.edits == ()


def test_a_new_analysis_keeps_and_includes_them(cli, tmp_path):
    header, out = write_wfdb(tmp_path / "in", "a", ECG), tmp_path / "out"
    cli("analyze", header.parent, "--out", out)
    Journal(out / "a.corrections.jsonl", read(header)).add(BeatEdit(symbol="V", times=(0.62,)))
    saved = (out / "a.corrections.jsonl").read_bytes()
    for target in (header.parent, header):
        code, printed = cli("analyze", target, "--out", out)
        assert (code, "1 correction included" in printed) == (0, True)
        assert pd.read_csv(out / "a.beats.csv").iloc[0].tolist()[1:4] == ["V", "V", 1]
    assert (out / "a.corrections.jsonl").read_bytes() == saved


@pytest.mark.slow
def test_the_export_is_a_record_that_train_accepts(cli, tmp_path):
    channels = {
        name: (lead, 250, "mV") for name, lead in zip(("II", "V1"), ECG.samples.T, strict=True)
    }
    path, out = write_edf(tmp_path / "ward 3.edf", channels), tmp_path / "out"
    journal = Journal(out / "ward 3.corrections.jsonl", read(path))
    journal.add(BeatEdit(symbol="L", times=(0.6,)))
    journal.add(StretchEdit(mark="af", start_s=100, end_s=120))
    assert [cli("review", path, "--out", out, "--export")[0] for _ in range(2)] == [0, 0]
    header = out / "reviewed" / "ward_3.hea"
    np.testing.assert_allclose(read(header).read(), read(path).read(), atol=1e-4)
    reference = read_reference(header)
    assert reference.symbols[:100].tolist() == ["L", *ECG.symbols[1:100]]
    assert (reference.rhythms[0], reference.rhythms[-1]) == ("(N", "(AFIB")
    for task in ("beats", "af", "vf"):
        options = ["--records", header.parent, "--steps", 2, "--out", tmp_path / task]
        assert cli("train", task, *options)[0] == 0
        assert Model(tmp_path / task).card.has_private_data


def test_an_export_replaces_no_other_record(session, tmp_path):
    header = write_wfdb(tmp_path / "reviewed", "a", make_ecg(20))
    before = header.with_suffix(".atr").read_bytes()
    with pytest.raises(InputError, match="did not write this file"):
        session.export()
    assert header.with_suffix(".atr").read_bytes() == before


def add_a_mark(path):
    labels = wfdb.read_annotations(path)
    write_annotations(path, [0, *labels.sample / labels.fs], ["V", *labels.symbol], labels.fs)
    return path.read_bytes()


def test_an_export_does_not_replace_labels_that_were_edited_elsewhere(session):
    labels = session.export().with_suffix(".atr")
    session.label_beat(0.6, "F")
    assert read_reference(session.export()).symbols[0] == "F"
    edited = add_a_mark(labels)
    with pytest.raises(InputError, match="has been changed"):
        session.export()
    assert labels.read_bytes() == edited


def test_an_export_without_a_receipt_is_renewed_and_loses_no_edit(session):
    header = session.export()
    (receipt,), labels = header.parent.glob(".*"), header.with_suffix(".atr")
    receipt.unlink()
    edited, written_at = add_a_mark(labels), header.stat().st_mtime
    os.utime(labels, (written_at + 5, written_at + 5))
    with pytest.raises(InputError, match="has been changed"):
        session.export()
    os.utime(labels, (written_at, written_at))  # as in a copy of the folder
    session.export()
    assert labels.read_bytes() != edited
    assert [path.read_bytes() for path in header.parent.glob("*.earlier")] == [edited]


def test_an_export_keeps_the_start_time_and_the_date_on_request(cli, tmp_path):
    start = datetime(2021, 3, 4, 9, 30, 5)
    header = write_wfdb(tmp_path, "a", make_ecg(12), base_time=start.time(), base_date=start.date())
    for options, kept in (([], start.time()), (["--patient-details"], start)):
        assert cli("review", header, "--out", tmp_path / "out", "--export", *options)[0] == 0
        assert read(tmp_path / "out" / "reviewed" / "a.hea").start == kept


def test_a_review_finds_corrections_and_results_where_a_folder_run_put_them(cli, tmp_path):
    header, out = write_wfdb(tmp_path / "in" / "p1", "a", make_ecg(12)), tmp_path / "out"
    cli("analyze", tmp_path / "in", "--out", out, "--no-html")
    Journal(out / "p1" / "a.corrections.jsonl", read(header)).add(
        BeatEdit(symbol="F", times=(0.6,))
    )
    code, printed = cli("review", header, "--out", out, "--export")
    assert (code, read_reference(out / "p1" / "reviewed" / "a.hea").symbols[0]) == (0, "F"), printed
