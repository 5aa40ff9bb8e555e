import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import annotations, make_ecg, write_annotations, write_wfdb
from twelve_lead import make_twelve, write_twelve
from wfdb.processing import bxb

from heartread.scoring.api import evaluate as run_evaluate
from heartread.scoring.ec57 import Tally, compare, match_times
from heartread.scoring.regression import errors

ECG = make_ecg(30, pattern="NNNNNVNNNNANN")


def test_a_case_worked_by_hand():
    reference = annotations([10, 301, 302, 303, 304, 305, 306], "VNVAjLF", 360)
    test = annotations([301.14, 302, 303.16, 304, 305, 306], "NVANNV", 360)
    tallies = compare(reference, test, 360, 400 * 360)
    assert tallies["qrs"] == Tally(found=5, missed=1, false=1)
    assert tallies["v"] == Tally(1, 0, 0)  # EC57 does not hold a fusion beat called V against it
    assert tallies["s"] == Tally(0, 2, 1)
    assert tallies["s_escapes_as_n"] == Tally(0, 1, 1)
    assert (tallies["type_L"], tallies["type_N"]) == (Tally(0, 1, 0), Tally(1, 0, 1))


@given(st.integers(0, 10_000))
def test_the_figures_are_those_of_bxb(seed):
    rng = np.random.default_rng(seed)
    times = 290 + np.cumsum(rng.uniform(0.3, 1, 150))
    found = np.sort((times + rng.normal(0, 0.08, 150))[rng.random(150) < 0.9])
    reference, test = (
        annotations(t, rng.choice(list("NLAjVF/"), len(t)), 250) for t in (times, found)
    )
    tallies, expected = compare(reference, test, 250, 150_000), bxb(reference, test, 250, 150_000)
    for name, prefix in {"qrs": "QRS", "v": "VEB", "s": "SVEB"}.items():
        assert tallies[name].sensitivity == np.divide(
            *expected.statistics()[f"{prefix} sensitivity"]
        )
        assert tallies[name].predictivity == np.divide(
            *expected.statistics()[f"{prefix} positive predictivity"]
        )


def evaluate(cli, folder, *options):
    code, printed = cli("evaluate", folder, "--skip", 0, "--out", folder, *options)
    assert code == 0, printed
    return json.loads((folder / "evaluation.json").read_text())


def test_episodes_and_burden_worked_by_hand(cli, tmp_path):
    write_wfdb(tmp_path, "a", make_ecg(100))

    def write(suffix, ventricular, marks):
        beats = [(at + 0.5, "V" if at in ventricular else "N", "") for at in np.arange(0, 80, 0.5)]
        times, symbols, notes = zip(*sorted(beats + marks), strict=True)
        write_annotations(tmp_path / f"a.{suffix}", times, symbols, 250, list(notes))

    true = [(10, "+", "(AFIB"), (30, "+", "(AFL"), (40, "+", "(N"), (81, "[", "")]
    write("atr", {50, 50.5, 60, 60.5, 61}, true)
    given = [(15, "+", "(AFIB"), (44, "+", "(N"), (70, "+", "(AFIB"), (72, "+", "(N")]
    write("xyz", {60, 60.5, 61, 61.5, 5, 5.5, 7}, [*given, (82, "[", ""), (90, "]", "")])
    scores = evaluate(cli, tmp_path, "--annotator", "xyz")["gross"]
    counts = {k: (t["found"], t["missed"], t["false"]) for k, t in scores["episodes"].items()}
    assert (counts["af_s"], counts["vf_s"]) == ((15, 5, 6), (8, 11, 0))
    assert scores["episodes"]["af"]["predictivity"] == 1 / 2  # flutter cuts no episode in two
    assert (counts["ventricular_run"], counts["ventricular_couplet"]) == ((1, 0, 0), (0, 1, 1))
    assert scores["ventricular_burden_error"] == pytest.approx(2 / 160)


def test_models_and_their_annotation_files_score_alike(cli, tmp_path):
    for name in "ab":
        write_wfdb(tmp_path, name, ECG)
    of_models = evaluate(cli, tmp_path)
    cli("analyze", tmp_path, "--out", tmp_path / "out")
    of_files = evaluate(cli, tmp_path, "--annotations", tmp_path / "out")
    assert of_models["gross"] == of_files["gross"]
    assert of_models["gross"]["v"]["found"] == 2 * ECG.symbols.count("V")
    assert [record["name"] for record in of_models["records"]] == ["a", "b"]
    assert (of_models["patients"], of_files["patients"]) == ("unseen", "unknown")


def test_another_programs_annotations(cli, tmp_path):
    write_wfdb(tmp_path, "a", ECG)
    write_annotations(tmp_path / "a.qrs", ECG.times[3:], "N" * (len(ECG.times) - 3), 250)
    total = evaluate(cli, tmp_path, "--annotator", "qrs")["gross"]
    assert (total["qrs"]["missed"], total["v"]["sensitivity"]) == (3, 0)


def test_training_patients_are_never_passed_off_as_unseen(cli, tmp_path):
    folder = tmp_path / "mitdb"
    for name in ("100", "208"):
        write_wfdb(folder, name, ECG)
    code, printed = cli("evaluate", folder, "--skip", 0)
    assert (code, "trained on the patients of 208" in printed) == (1, True)
    results = evaluate(cli, folder, "--allow-seen")
    assert [results["patients"], *(r["patient"] for r in results["records"])] == [
        "seen",
        "unseen",
        "seen",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "--skip 0"), (["--records", "b"], "b.hea"), (["--annotator", "qrs"], "a.qrs")],
)
def test_what_cannot_be_scored_is_named(cli, tmp_path, options, message):
    write_wfdb(tmp_path, "a", ECG)
    code, printed = cli("evaluate", tmp_path, *options)
    assert (code, message in printed) == (1, True)


def test_one_true_episode_given_in_three_pieces_is_three_true_claims(tmp_path):
    write_wfdb(tmp_path, "a", make_ecg(100))
    marks = {"atr": [10, 50], "xyz": [11, 20, 22, 30, 35, 49, 70, 80]}
    for suffix, edges in marks.items():
        notes = ["(AFIB", "(N"] * (len(edges) // 2)
        write_annotations(tmp_path / f"a.{suffix}", edges, "+" * len(edges), 250, notes)
    af = run_evaluate(tmp_path, annotator="xyz", skip=0).scores["gross"]["episodes"]["af"]
    assert (af["sensitivity"], af["predictivity"]) == (1, 0.75)


def test_findings_count_recordings_and_only_what_the_reference_can_show(tmp_path):
    steady = np.arange(1, 29, 0.8)
    gap = steady[(steady < 10) | (steady > 15)]
    fast = np.sort([*steady[(steady < 10) | (steady > 12.5)], 10.2, 10.6, 11, 11.4])
    run = np.where((fast > 10) & (fast < 12), "V", "N")
    sides = {
        "a": [(gap, None), (steady, None)],
        "b": [(fast, run)] * 2,
        "c": [(steady, None), (fast, run)],
    }
    for name, pair in sides.items():
        write_wfdb(tmp_path, name, ECG)
        for suffix, (times, symbols) in zip(("atr", "xyz"), pair, strict=True):
            symbols = "N" * len(times) if symbols is None else symbols
            write_annotations(tmp_path / f"{name}.{suffix}", times, symbols, 250)
    result = run_evaluate(tmp_path, annotator="xyz", skip=0)
    findings = result.scores["gross"]["findings"].items()
    counts = {
        name: [t[key] for key in ("found", "missed", "false", "rejected")] for name, t in findings
    }
    assert counts == {
        "vt": [1, 0, 1, 1],
        "vf": [0, 0, 0, 3],
        "pause": [0, 1, 0, 2],
        "pacing": [0, 0, 0, 3],
    }
    assert result.records["vt_false"].to_dict() == {"a": 0, "b": 0, "c": 1}


def test_alarms_are_judged_by_the_seconds_before_them(cli, tmp_path):
    folder, ecg = tmp_path / "challenge2015", make_ecg(30)
    padded = np.vstack([np.full((270 * 250, ecg.samples.shape[1]), np.nan), ecg.samples])
    for name, truth in {"v100s": "False", "v101s": "True", "v104s": "True"}.items():
        write_wfdb(folder, name, replace(ecg, samples=padded))
        with (folder / f"{name}.hea").open("a") as header:
            header.write(f"#Ventricular_Tachycardia\n#{truth} alarm\n")
    result = run_evaluate(folder)
    assert list(result.records.index) == ["v100s", "v101s"]  # the third is not a test record
    assert result.scores["challenge_score"] == pytest.approx(1 / (2 + 4))
    assert "Challenge score: 16.67" in cli("evaluate", folder)[1]


@given(st.lists(st.floats(0, 100), max_size=30), st.lists(st.floats(0, 100), max_size=30))
def test_each_time_is_matched_at_most_once(true, given_times):
    tally = match_times(np.sort(true), np.sort(given_times), 2)
    assert (tally.found + tally.missed, tally.found + tally.false) == (len(true), len(given_times))
    assert min(tally.missed, tally.false) >= 0
    assert match_times(np.unique(true), np.unique(true)).errors == 0


def test_a_users_labels_count_once_and_each_record_gets_its_predictions(cli, tmp_path):
    ecg = make_twelve(fs=100)
    for name in ("=a", "b", "c"):
        write_twelve(tmp_path / "ecgs", name[-1], ecg)
        (tmp_path / "ecgs" / f"{name[-1]}.hea").rename(tmp_path / "ecgs" / f"{name}.hea")
    table = "record,patient,AFIB,LVH,age,sex\n=a,1,1,0,80,F\nb,2,0,1,40,M\nc,3,0,0,45,M\n"
    (tmp_path / "labels.csv").write_text(table)
    command = "evaluate", tmp_path / "ecgs", "--labels", tmp_path / "labels.csv", "--out", tmp_path
    assert cli(*command)[0] == 0
    scores = json.loads((tmp_path / "evaluation.json").read_text())
    assert set(scores["labels"]) == {"statement/AFIB", "statement/LVH"}
    assert set(scores["subgroups"]) == {"female", "male", "age_under_50", "age_70_and_over"}
    predictions = pd.read_csv(tmp_path / "predictions.csv", index_col="record")
    assert predictions["statement/LVH_true"].to_dict() == {"'=a.hea": 0, "b.hea": 1, "c.hea": 0}

    labels = pd.read_csv(tmp_path / "labels.csv").drop(columns="record")
    result = run_evaluate(np.stack([ecg.samples] * 3), labels=labels, fs=100)
    assert (result.patients, set(result.table.index)) == ("unknown", set(scores["labels"]))
    column = "statement/LVH_probability"
    np.testing.assert_allclose(result.records[column], predictions[column], atol=0.01)

    predictions.assign(note="checked").to_csv(tmp_path / "predictions.csv")
    code, printed = cli(*command)
    assert (code, "has been changed" in printed) == (1, True)


def test_errors_of_numbers_worked_by_hand():
    truth, predicted = np.array([[10, 20, 30, np.nan, 5], [12, 16, 30, 40, np.nan]])[..., None]
    assert errors(truth, predicted, ["ef"])["ef"] == pytest.approx(
        {"mae": 2, "rmse": (20 / 3) ** 0.5, "r2": 0.9, "n": 3}
    )
