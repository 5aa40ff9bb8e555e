"""Saving and loading, and that heartread replaces only what it wrote and nobody has changed."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import jsonschema
import numpy as np
import pandas as pd
import pytest
import wfdb
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_ecg, write_annotations, write_wfdb
from twelve_lead import make_twelve, recording

import heartread
from heartread import InputError, Recording
from heartread.beats.reading import Reading, new_beats
from heartread.corrections.edits import BeatEdit
from heartread.corrections.journal import Journal
from heartread.results.annotations import annotation_bytes, to_annotations
from heartread.results.unreceipted import _same_heartbeats
from heartread.rhythm.episodes import Episode

ROOT = Path(__file__).parents[1]
ECG = make_ecg(12, pattern="NNNNV")


def write_csv(path, ecg=ECG):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = {"time (s)": np.arange(len(ecg.samples)) / ecg.fs, "ECG (mV)": ecg.samples[:, 0]}
    pd.DataFrame(table).round(4).to_csv(path, index=False)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def add_column(path):
    pd.read_csv(path, dtype=str).assign(note="").to_csv(path, index=False)


def change_cell(path):
    path.write_text(path.read_text().replace(",ok,", ",unreadable,").replace(",V,V,", ",N,N,", 1))


def add_mark(path):
    marks = wfdb.read_annotations(path)
    times = np.append(marks.sample, marks.sample[-1] + 1) / marks.fs
    write_annotations(path, times, [*marks.symbol, "~"], marks.fs)


def add_key(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"note": "seen"}, indent=1) + "\n")


EDITS = [
    ("cohort.csv", add_column),
    ("cohort.csv", change_cell),
    ("holter.beats.csv", add_column),
    ("holter.beats.csv", change_cell),
    ("holter.hrd", add_mark),
    ("holter.json", add_key),
]


@pytest.fixture
def old(tmp_path):
    """The folders `in`, of made ECGs and a bad file, and `out`, as release 0.3.0 wrote it."""
    with zipfile.ZipFile(ROOT / "tests" / "stored" / "results-0.3.0.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def rerun(cli, folder):
    return cli("analyze", folder / "in", "--out", folder / "out", "--no-html", "--jobs", 1)[1]


@pytest.fixture(scope="module")
def long_analysis():
    ecg = make_ecg(130, pattern="NNNNNNNNNNNNNNNNNNNNNNV")
    ecg.samples[ecg.span(60, 66)] = np.nan
    return heartread.analyze(Recording(ecg.samples, ecg.fs))


@pytest.fixture(scope="module")
def resting_analysis():
    return heartread.analyze(recording(make_twelve("pvc", fs=100)))


def test_another_patients_results_of_the_same_name_are_kept(cli, tmp_path):
    out = tmp_path / "out"
    first = write_csv(tmp_path / "p1" / "ecg.csv")
    second = write_csv(tmp_path / "p2" / "ecg.csv", make_ecg(12, seed=1))
    assert cli("analyze", first, "--out", out, "--no-html")[0] == 0
    before = contents(out)
    for _ in ("with receipts", "in a copy without hidden files"):
        code, printed = cli("analyze", second, "--out", out, "--no-html")
        assert (code, "another recording" in printed, contents(out)) == (1, True, before)
        for receipt in out.glob(".*"):
            receipt.unlink()
    assert cli("analyze", first, "--out", out, "--no-html")[0] == 0


def test_two_parts_of_one_file_are_two_recordings(tmp_path):
    whole = heartread.read(write_wfdb(tmp_path, "a", ECG))
    heartread.analyze(whole.crop(0, 6)).save(tmp_path, html=False)
    with pytest.raises(InputError, match="another recording"):
        heartread.analyze(whole.crop(6, 12)).save(tmp_path, html=False)


def test_results_and_corrections_stay_when_a_namesake_joins(tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    path = write_csv(folder / "p1" / "ecg.csv")
    heartread.analyze_many(folder, out, html=False)
    journal = Journal(out / "p1" / "ecg.corrections.jsonl", heartread.read(path))
    journal.add(BeatEdit(symbol="V", times=(float(ECG.times[1]),)))
    write_csv(folder / "p1" / "ecg.txt", make_ecg(12, seed=1))
    table = heartread.analyze_many(folder, out, html=False)
    expected = {"p1/ecg": 1, "p1/ecg.txt/ecg": 0}
    assert table.set_index("name")["n_corrections"].to_dict() == expected
    # From another folder the results have another name, and the corrections are found again.
    assert heartread.analyze_many(path, out, html=False, resume=False)["n_corrections"][0] == 1


@pytest.mark.parametrize("is_redone", [False, True], ids=["by 0.3.0", "by this version"])
@pytest.mark.parametrize(("name", "edit"), EDITS)
def test_a_changed_file_is_kept_and_named(cli, old, name, edit, is_redone):
    if is_redone:
        assert "2 ok" in rerun(cli, old)
    edit(path := old / "out" / name)
    before = path.read_bytes()
    assert f"{path}: " in rerun(cli, old)
    assert path.read_bytes() == before


@pytest.mark.parametrize("with_ledger", [True, False])
def test_a_folder_of_the_last_release_is_brought_up_to_date(cli, old, with_ledger):
    if not with_ledger:
        (old / "out" / ".heartread-done.jsonl").unlink()
    assert "2 ok, 1 failed" in rerun(cli, old)
    assert "signal" in json.loads((old / "out" / "holter.json").read_text())
    assert not list((old / "out").glob("*.html"))  # they would contradict the new results


def test_the_last_releases_results_of_another_patient_are_kept(cli, old):
    header, before = write_wfdb(old, "holter", make_ecg(20, seed=1)), contents(old / "out")
    code, printed = cli("analyze", header, "--out", old / "out")
    assert (code, "another recording" in printed, contents(old / "out")) == (1, True, before)


def test_a_report_stays_until_it_would_contradict_the_results(tmp_path):
    analysis = heartread.analyze(Recording(ECG.samples, ECG.fs))
    report = analysis.save(tmp_path)[-1]
    analysis.save(tmp_path, html=False)
    assert report.read_text().rstrip().endswith("</html>")
    edit = BeatEdit(symbol="V", times=(float(ECG.times[1]),))
    analysis.with_edits([edit]).save(tmp_path, html=False)
    assert not report.exists()


@pytest.mark.parametrize("which", ["long_analysis", "resting_analysis"])
def test_a_loaded_analysis_is_the_saved_one_and_fits_the_schema(
    request, tmp_path, monkeypatch, which
):
    analysis = request.getfixturevalue(which)
    paths = analysis.save(tmp_path / "a", html=False, patient_details=True)
    monkeypatch.setattr(heartread.Model, "run", None)
    loaded = heartread.load(paths[0])
    assert loaded.to_dict() == analysis.to_dict(patient_details=True)
    assert [e.kind for e in loaded.episodes] == [e.kind for e in analysis.episodes]
    assert (loaded.holter is None, loaded.resting is None) == (
        analysis.holter is None,
        analysis.resting is None,
    )
    if analysis.resting:
        assert loaded.resting.conclusion.severity == analysis.resting.conclusion.severity
        assert loaded.resting.measurements == analysis.resting.measurements
    for table in ("beats", "p_waves"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(analysis, table))
    pd.testing.assert_frame_equal(loaded.hrv(), analysis.hrv())
    again = loaded.save(tmp_path / "b")
    assert [path.read_bytes() for path in again] == [path.read_bytes() for path in paths]
    jsonschema.validate(loaded.to_dict(), heartread.json_schema())


def test_the_last_releases_results_load_whole(old):
    for name, n_beats in (("holter", 23), ("resting", 11)):
        path = old / "out" / f"{name}.json"
        loaded = heartread.load(path, heartread.read(old / "in" / name))
        assert loaded.to_dict() == json.loads(path.read_text())
        assert len(loaded.beats) == loaded.summary.n_beats == n_beats
        assert loaded.beats["rr_ms"][1] == pytest.approx(840, abs=40)
        assert len(loaded.resting.diagnoses) == 99
        assert len(loaded.beat_array()) == n_beats
        jsonschema.validate(loaded.to_dict(), heartread.json_schema())


def test_load_says_what_is_wrong(old):
    path = old / "out" / "holter.json"
    with pytest.raises(InputError, match="hold no signal"):
        heartread.load(path).cleaned()
    with pytest.raises(InputError, match="another recording"):
        heartread.load(path, heartread.read(old / "in" / "resting"))
    with pytest.raises(InputError, match="holds no results"):
        heartread.load(shutil.copy(ROOT / "src/heartread/models/shipped/af/card.json", old))
    path.with_suffix(".beats.csv").unlink()
    with pytest.raises(InputError, match=r"holter\.beats\.csv: there is no such file"):
        heartread.load(path)


@given(
    st.lists(st.sampled_from([0.004, 0.8, 4.092, 4.096, 900, 9e6]), max_size=12),
    st.lists(st.sampled_from(["af", "vf", "unreadable"]), max_size=3),
    st.sampled_from([250, 199.75]),
)
def test_annotations_are_those_that_wfdb_would_write(tmp_path_factory, intervals, kinds, fs):
    beats = new_beats(np.cumsum(intervals))
    beats["kind"] = np.arange(len(beats)) % 10
    analysis = SimpleNamespace(
        recording=SimpleNamespace(fs=fs, n_samples=10**11),
        reading=Reading(beats, [], 2e8),
        episodes=[Episode(kind, 7.0 * at, 7.0 * at + 6) for at, kind in enumerate(kinds)],
    )
    path = tmp_path_factory.getbasetemp() / "a.hrd"
    wfdb.write_annotations(path, to_annotations(analysis, opening_rhythm=True))
    assert annotation_bytes(analysis, opening_rhythm=True) == path.read_bytes()


def test_files_get_the_usual_permissions_and_keep_narrower_ones(resting_analysis, tmp_path):
    (usual := tmp_path / "usual").touch()
    paths = resting_analysis.save(tmp_path, html=False)
    assert {path.stat().st_mode for path in paths} == {usual.stat().st_mode}
    paths[0].chmod(0o600)
    assert resting_analysis.save(tmp_path, html=False)[0].stat().st_mode & 0o777 == 0o600


def test_odd_names_stay_text_even_on_a_terminal_with_few_characters(tmp_path):
    for name in (os.fsdecode(b"M\xfcller"), "a\x1b[2J\nb", "心電図"):
        write_csv(tmp_path / "in" / f"{name}.csv")
    command = [sys.executable, "-m", "heartread", "analyze", "in", "--jobs", "1"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert (done.returncode, b"3 ok" in done.stdout, b"\x1b" in done.stdout) == (0, True, False)
    names = pd.read_csv(tmp_path / "out" / "cohort.csv")["name"]
    assert sorted(names) == ["Müller", "a_[2J_b", "心電図"]


@given(st.integers(0, 1000), st.sampled_from([40, 200]))
def test_hearts_are_told_apart_by_their_beats_even_at_one_rate(seed, n_beats):
    rng = np.random.default_rng(seed)
    ours, theirs = np.cumsum(rng.normal(0.8, 0.03, (2, n_beats)), axis=1)
    assert _same_heartbeats(ours, ours[rng.random(n_beats) < 0.9] + 0.03)
    assert not _same_heartbeats(ours, theirs)
    if n_beats == 200:
        assert _same_heartbeats(ours, ours - 0.07 * (np.arange(n_beats) % 20 < 11))
