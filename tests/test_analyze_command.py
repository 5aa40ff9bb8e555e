import json
import re

import numpy as np
import pandas as pd
import pytest
import wfdb
from synthetic import make_ecg, write_annotations, write_edf, write_wfdb

import heartread
from heartread.report import page

ECG = make_ecg(60, pattern="NNNNNVNNNNANN")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_the_four_files_agree_with_the_python_api(cli, tmp_path):
    header, out = write_wfdb(tmp_path, "a", ECG), tmp_path / "out"
    code, printed = cli("analyze", header, "--out", out)
    analysis = heartread.analyze(heartread.read(header))
    assert code == 0, printed
    assert re.search(rf"Ventricular beats +{ECG.symbols.count('V')} ", printed)
    assert set(contents(out)) == {"a.json", "a.beats.csv", "a.hrd", "a.html"}
    assert json.loads((out / "a.json").read_text()) == analysis.to_dict()
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "a.beats.csv"), analysis.beats, check_dtype=False
    )
    annotations = wfdb.read_annotations(out / "a.hrd")
    assert list(annotations.symbol) == ECG.symbols
    np.testing.assert_allclose(annotations.sample / annotations.fs, ECG.times, atol=0.04)


def test_each_format_gives_the_same_beats_under_its_own_name(cli, tmp_path):
    folder = tmp_path / "in"
    write_wfdb(folder, "a", ECG)
    write_wfdb(folder / "ward", "a", ECG)
    leads = dict(zip(["II", "V1"], ECG.samples.T, strict=True))
    write_edf(folder / "a.edf", {name: (lead, 250, "mV") for name, lead in leads.items()})
    pd.DataFrame(leads).to_csv(folder / "my file (1).v2.csv", index=False)
    for _ in range(2):
        assert cli("analyze", folder, "--out", tmp_path / "out", "--fs", 250)[0] == 0
    labels = [
        pd.read_csv(path)["type"].tolist() for path in (tmp_path / "out").rglob("*.beats.csv")
    ]
    assert labels == [ECG.symbols] * 4


def test_a_bad_file_is_named_and_does_not_stop_the_rest(cli, tmp_path):
    header = write_wfdb(tmp_path, "a", ECG)
    code, printed = cli("analyze", tmp_path / "gone.edf", header, "--out", tmp_path / "out")
    assert code == 1
    assert "gone.edf: there is no such file" in printed
    assert (tmp_path / "out" / "a.json").exists()


def test_an_unreadable_file_gets_its_files_without_beats(cli, tmp_path):
    np.savetxt(tmp_path / "a.csv", np.zeros(5000), header="ecg", comments="")
    code, printed = cli("analyze", tmp_path / "a.csv", "--fs", 250, "--out", tmp_path)
    assert (code, "Unreadable" in printed) == (0, True)
    assert json.loads((tmp_path / "a.json").read_text())["status"] == "unreadable"
    assert list(wfdb.read_annotations(tmp_path / "a.hrd").symbol) == ["~", "~"]
    assert cli("analyze", tmp_path / "a.csv", "--fs", 250, "--out", tmp_path)[0] == 0


def test_results_beside_the_inputs_leave_them_whole_and_can_be_redone(cli, tmp_path):
    write_wfdb(tmp_path, "a", ECG)
    before = contents(tmp_path)
    assert [cli("analyze", tmp_path, "--out", tmp_path)[0] for _ in range(2)] == [0, 0]
    assert before.items() <= contents(tmp_path).items()
    assert len(contents(tmp_path)) == len(before) + 5  # with the table


@pytest.mark.parametrize("name", ["a.json", "a.hrd", "a.beats.csv", "a.html"])
def test_a_users_own_file_is_never_replaced(cli, tmp_path, name):
    header = write_wfdb(tmp_path, "a", ECG)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    code, printed = cli("analyze", header, "--out", tmp_path)
    assert (code, name in printed) == (1, True)
    assert contents(tmp_path) == before


def test_corrected_results_are_never_replaced(cli, tmp_path):
    header = write_wfdb(tmp_path, "a", ECG)
    cli("analyze", header, "--out", tmp_path)
    write_annotations(tmp_path / "a.hrd", ECG.times, "N" * len(ECG.times), 250)
    before = contents(tmp_path)
    code, printed = cli("analyze", header, "--out", tmp_path)
    assert (code, "corrections" in printed) == (1, True)
    assert contents(tmp_path) == before


def test_a_failed_write_leaves_the_earlier_results(cli, tmp_path, monkeypatch):
    out = tmp_path / "out"
    cli("analyze", write_wfdb(tmp_path, "a", ECG), "--out", out)
    before = contents(out)

    def disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(page, "render_page", disk_full)
    code, printed = cli("analyze", write_wfdb(tmp_path, "a", make_ecg(20)), "--out", out)
    assert (code, "No space left" in printed) == (1, True)
    assert contents(out) == before


def test_the_page_stands_alone_keeps_text_as_text_and_names_nobody(cli, tmp_path):
    names = ("ECG<script>", "V1")
    header = write_wfdb(tmp_path, "a", ECG, names=names, comments=["Jane Roe, born 1950"])
    cli("analyze", header, "--out", tmp_path / "out")
    html = (tmp_path / "out" / "a.html").read_text()
    assert "ECG&lt;script&gt;" in html
    assert not re.search(r'<script|https?:|src=|href="[^#]', html)
    assert html.count("not a medical device") == 1
    assert 'class="beat V"' in html
    for content in contents(tmp_path / "out").values():
        assert b"Jane" not in content
        assert str(tmp_path).encode() not in content


def test_demo_runs_on_real_ecg_and_says_that_it_was_trained_on(cli, tmp_path):
    code, printed = cli("demo", "--out", tmp_path)
    assert (code, "trained on this patient" in printed) == (0, True)
    holter = json.loads((tmp_path / "mitdb-208.json").read_text())["summary"]
    assert 480 < holter["n_beats"] < 530
    assert holter["beats_by_label"]["V"] > 70
    twelve = json.loads((tmp_path / "twelve-lead.json").read_text())
    assert twelve["recording"]["leads"][2:5] == ["III", "aVR", "aVL"]
    assert twelve["summary"]["beats_by_label"]["N"] == twelve["summary"]["n_beats"] == 10


def test_a_folder_that_is_no_model_is_refused(cli, tmp_path):
    code, printed = cli("analyze", write_wfdb(tmp_path, "a", ECG), "--model", tmp_path)
    assert (code, "not a model" in printed) == (1, True)
