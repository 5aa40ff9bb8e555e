"""What a notebook or a service does with an analysis, and the docs that show it."""

import importlib.util
import inspect
import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import make_ecg, write_wfdb
from twelve_lead import make_twelve, write_twelve

import heartread
from heartread import InputError, Recording
from heartread.leads import TWELVE

DOCS = Path(__file__).parents[1] / "docs"
ECG = make_ecg(40, pattern="NNNNNNNV")


@pytest.fixture(scope="module")
def analysis():
    return heartread.analyze(Recording(ECG.samples, ECG.fs, ["II", "V1"]))


def test_the_beats_table_gives_samples_intervals_and_which_are_normal(analysis):
    beats, is_normal = analysis.beats, np.array(ECG.symbols) == "N"
    np.testing.assert_allclose(beats["sample"], beats["time_s"] * ECG.fs, atol=0.51)
    np.testing.assert_allclose(beats["rr_ms"], 1000 * beats["time_s"].diff(), atol=1e-3)
    assert beats["nn"].tolist() == [False, *(is_normal[1:] & is_normal[:-1])]
    assert beats["quality"].between(0.5, 1).all()
    assert analysis.waves.index.equals(beats.index)
    assert analysis.waves_between(10, 20).index.equals(beats.query("10 <= time_s < 20").index)


def test_the_cleaned_signal_loses_wander_and_hum_and_keeps_gaps(monkeypatch):
    t = np.arange(len(ECG.samples))[:, None] / ECG.fs
    samples = ECG.samples + 300 + np.sin(2 * np.pi * 0.1 * t) + 0.3 * np.sin(2 * np.pi * 60 * t)
    samples[ECG.span(30, 31), 0] = np.nan
    analysis = heartread.analyze(Recording(samples, ECG.fs))
    cleaned, beats = analysis.cleaned(), analysis.beat_array(0.2, 0.4)
    np.testing.assert_array_equal(np.isnan(cleaned), np.isnan(samples))
    middle = ECG.span(3, 27)
    assert np.std(cleaned[middle] - ECG.samples[middle]) < 0.07
    assert beats.shape == (len(analysis.beats), 150, 2)
    np.testing.assert_allclose(beats[:, 50], cleaned[analysis.beats["sample"]], atol=0.01)
    monkeypatch.setattr("heartread.analysis.cleaning._piece_size", lambda _: 777)
    np.testing.assert_allclose(analysis.cleaned(3, 27), cleaned[middle], atol=1e-3)


def test_an_analysis_pickles_with_all_that_it_can_do(analysis, tmp_path):
    copy = pickle.loads(pickle.dumps(analysis))
    assert copy.to_dict() == analysis.to_dict()
    assert copy.beat_evidence(3) == analysis.beat_evidence(3)
    assert len(pickle.dumps(analysis)) < 2_000_000  # the models travel as their folders
    loaded = heartread.load(analysis.save(tmp_path, html=False)[0])
    assert pickle.loads(pickle.dumps(loaded)).beats.equals(loaded.beats)


def test_it_shows_itself_live_and_loaded(analysis, tmp_path):
    path = analysis.save(tmp_path, html=False)[0]
    with_signal = heartread.load(path, analysis.recording)
    for shown in (analysis, with_signal, heartread.load(path)):
        assert analysis.resting.conclusion.headline in shown._repr_html_()
    assert with_signal.plot(2, 8).svg == analysis.plot(2, 8).svg


def test_threads_share_the_models():
    recordings = [Recording(make_ecg(10, seed=seed).samples, 250, ["I", "II"]) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda r: heartread.analyze(r).to_dict(), recordings))
    assert together == [heartread.analyze(r).to_dict() for r in recordings]


def test_a_cohort_from_arrays_recordings_or_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ecgs = [make_twelve(fs=100, bpm=bpm) for bpm in (60, 90)]
    arrays = np.stack([ecg.samples for ecg in ecgs])
    table = heartread.analyze_many(arrays, fs=100, leads=TWELVE, amplitudes=True)
    assert table["name"].tolist() == ["recording-0", "recording-1"]
    assert table["rate_bpm"].tolist() == pytest.approx([60, 90], abs=1)
    assert table["r_mv_II"].tolist() == pytest.approx([1.1, 1.1], abs=0.25)
    assert not list(tmp_path.iterdir())
    named = {"ann": Recording(arrays[0], 100, TWELVE), "bo": write_twelve(tmp_path, "b", ecgs[1])}
    table = heartread.analyze_many(named | {"cy": "gone.edf"}, "out", html=False)
    assert table["status"].tolist() == ["ok", "ok", "failed"]
    stored = pd.read_csv("out/cohort.csv")
    assert list(stored) == list(table)
    assert stored["superclass/NORM"].equals(table["superclass/NORM"])
    with pytest.raises(InputError, match="without a folder"):
        heartread.analyze_many({"../ann": named["ann"]}, "out")


def test_what_a_folder_holds_besides_is_named(cli, tmp_path):
    write_wfdb(tmp_path, "a", make_ecg(5))
    (tmp_path / "scan.jpg").write_text("a picture")
    for _ in ("without results", "with them"):
        printed = cli("analyze", tmp_path, "--out", tmp_path / "out", "--no-html")[1]
        assert ("1 ok, 1 passed over" in printed, "scan.jpg" in printed) == (True, True)
    with pytest.warns(UserWarning, match="scan.jpg"):
        heartread.analyze_many(tmp_path, tmp_path / "out", html=False)


def test_patient_details_come_only_on_request(cli, tmp_path):
    comments = ["Age: 61", "Sex: Female"]
    write_wfdb(tmp_path / "in", "a", make_ecg(5), comments=comments)
    for options, expected in (([], None), (["--patient-details"], (61, "female"))):
        cli("analyze", tmp_path / "in", "--out", tmp_path, *options)
        patient = json.loads((tmp_path / "a.json").read_text()).get("patient")
        row = pd.read_csv(tmp_path / "cohort.csv").iloc[0]
        assert (patient and (patient["age"], patient["sex"])) == expected
        assert (row.get("age"), row.get("sex")) == (expected or (None, None))
        assert ("female" in (tmp_path / "a.html").read_text()) == bool(expected)


def test_an_error_names_the_argument_or_the_option(cli, tmp_path):
    np.savetxt(path := tmp_path / "a.csv", ECG.samples[:500, 0], header="ecg", comments="")
    assert "`fs=`" in heartread.analyze_many([path])["error"][0]
    assert "--fs" in cli("analyze", tmp_path, "--out", tmp_path)[1]
    assert "--fs" in pd.read_csv(tmp_path / "cohort.csv")["error"][0]


def test_a_script_without_a_main_guard_is_told_so(tmp_path):
    script = "import heartread\nheartread.analyze_many(['a.edf', 'b.edf'], jobs=2)"
    (tmp_path / "s.py").write_text(f"assert __name__ == '__main__'\n{script}")
    done = subprocess.run([sys.executable, "s.py"], cwd=tmp_path, capture_output=True, text=True)
    assert "worker processes cannot start" in done.stderr.splitlines()[-1]


@pytest.mark.slow
def test_workers_exit_silently_when_script_imports_pytorch_compiler(tmp_path):
    for name in ("a", "b"):
        write_wfdb(tmp_path, name, make_ecg(10))
    (tmp_path / "script.py").write_text(
        "import heartread, torch._dynamo\n"
        "if __name__ == '__main__':\n"
        "    print(len(heartread.analyze_many(['a.hea', 'b.hea'], jobs=2)))\n"
    )
    command = [sys.executable, "script.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("2\n", "")


@pytest.fixture(scope="module")
def generate():
    spec = importlib.util.spec_from_file_location("generate", DOCS / "generate.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_the_reference_and_schema_are_current(generate):
    remedy = "run python docs/generate.py"
    assert (DOCS / "api.md").read_text("utf-8") == generate.reference(), remedy

    def keys(schema):  # the rest may vary with pydantic
        return {
            name: list(part["properties"]) for name, part in {"": schema, **schema["$defs"]}.items()
        }

    published = json.loads((DOCS / "results.schema.json").read_text())
    assert keys(published) == keys(heartread.json_schema()), remedy


@pytest.mark.parametrize("name", heartread.__all__)
def test_each_public_function_names_its_parameters_and_has_an_example(generate, name):
    item = getattr(heartread, name)
    assert generate.sections(item)[""]
    methods = generate.members(item)[0].values() if inspect.isclass(item) else ()
    for function in (item, *methods):
        if listed := generate.parameters(function):
            found = generate.sections(function)
            described = re.findall(r"\w+", " ".join(re.findall(r"^\S[^:]*", found["Args"], re.M)))
            assert {parameter.name for parameter in listed} <= set(described), function
            assert "Example" in found, function


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorials/*.md")), ids=lambda page: page.stem)
def test_a_tutorial_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {"__name__": "__main__"})
