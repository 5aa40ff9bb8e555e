"""Checks on real recordings. Floors hold on validation patients; benchmarks score test sets."""

from itertools import cycle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly

from heartread import InputError, Recording, analyze, read
from heartread.datasets.annotated import read_reference
from heartread.datasets.chapman import read_table
from heartread.datasets.labelled_folders import labels_named, read_labelled
from heartread.datasets.noise import NOISE_FS, NOISE_RECORDS, add_noise, read_noise
from heartread.datasets.ptbxl import BENCHMARK_TASKS, read_ptbxl
from heartread.datasets.splits import SPLIT_BY_NAME, split_of
from heartread.diagnosis.electrodes import PLACEMENTS
from heartread.diagnosis.lead_sets import DERIVATION, INDEPENDENT
from heartread.diagnosis.vocabulary import PARENTS, SUPERCLASSES
from heartread.leads import TWELVE
from heartread.models import TASKS, Model, shipped
from heartread.scoring.api import evaluate
from heartread.scoring.ec57 import unlabelled_beats
from heartread.scoring.evaluation import score_record
from heartread.training.public_data import PublicData


def test_no_test_patient_is_on_a_card(database):
    table = pd.read_csv(database("ptbxl") / "ptbxl_database.csv")
    held_out = {f"ptbxl/{int(p)}" for p in table["patient_id"][table["strat_fold"] > 8]}
    held_out |= {"mitdb/201", *(f"chapman/{number}" for number in range(1, 10647))}
    for task in (*TASKS, "electrodes"):
        patients = shipped(task).card.patients
        assert patients and not patients & held_out
        named = (patient.split("/") for patient in patients)
        assert not [p for p in named if p[0] in SPLIT_BY_NAME and split_of(*p) == "test"]


def on_validation(folder, **options):
    """`evaluate` refuses patients that trained a model."""
    result = evaluate(folder, split="validation", **options)
    assert result.patients == "unseen"
    return result.scores


def test_beats_of_svdb(database):
    """Only the card's cross-validation is of unseen patients: the classifier needs them all."""
    card = shipped("beats").card.scores
    assert card["svdb_cv_v_f1"] > 0.8 and card["svdb_cv_s_f1"] > 0.68
    total = evaluate(database("svdb"), split="validation", allow_seen=True).scores["gross"]
    assert total["qrs"]["f1"] > 0.998  # the detector has met none of them
    assert min(total["v"]["f1"], total["s"]["f1"]) > 0.8
    assert total["findings"]["vf"]["false"] == total["findings"]["pause"]["false"] == 0


def test_af_from_the_beat_times_of_unseen_patients(database):
    assert on_validation(database("ltafdb"))["gross"]["af_s"]["f1"] > 0.97


def test_vf_and_vt_of_unseen_patients(database):
    total = on_validation(database("vfdb"))["gross"]
    assert total["vt_or_vf_s"]["f1"] > 0.95
    assert total["vf_s"]["sensitivity"] > 0.85


def test_intensive_care_records_of_unseen_patients(database):
    total = on_validation(database("challenge2014"))["gross"]
    assert total["qrs"]["predictivity"] > 0.94
    assert total["vf_or_pause"]["false"] <= 1
    assert on_validation(database("challenge2015"))["challenge_score"] > 0.7


def test_unacceptable_ecgs_of_unseen_patients(database):
    assert on_validation(database("challenge2011"))["gross"]["unacceptable"]["accuracy"] > 0.88


def test_a_copy_of_a_training_record_is_recognised(cli, database, tmp_path):
    for file in database("svdb").glob("800.*"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    code, printed = cli("evaluate", tmp_path)
    assert (code, "trained on the patients of 800" in printed) == (1, True)


@pytest.mark.parametrize("name", NOISE_RECORDS)
def test_real_noise_alone_gets_no_beats(database, name):
    analysis = analyze(Recording(read_noise(database("nstdb").parent, name, test=False), NOISE_FS))
    assert (analysis.status, len(analysis.beats)) == ("unreadable", 0)


def test_beats_are_found_through_real_noise(database):
    header = database("svdb") / "805.hea"
    clean = resample_poly(read(header).read(), NOISE_FS, 128)
    noise = read_noise(database("nstdb").parent, "em", test=False)
    noisy = add_noise(clean, read_reference(header), noise, snr_db=6)
    times = analyze(Recording(noisy, NOISE_FS)).beats["time_s"].to_numpy()
    assert score_record(header, unlabelled_beats(times))["qrs"].f1 > 0.98


@pytest.mark.parametrize(
    "path", ["apple-watch/english.csv", "apple-watch/german.csv", "polar/H10_ECG.txt"]
)
def test_tables_from_wearables(database, path):
    summary = analyze(read(database("formats") / path)).summary
    assert (summary.n_beats, summary.beats_by_label["V"]) == (32, 8)


def test_ecg_is_picked_out_of_real_files(database):
    folder = database("formats")
    assert read(folder / "edf/generator-one-ecg-channel.edf").leads == ("ECG",)
    mixed_rates = read(folder / "wfdb/multi-segment/041s/041s.hea")
    assert (mixed_rates.leads, mixed_rates.fs) == (("III", "I", "V"), 500)
    np.testing.assert_array_equal(mixed_rates.read(3997, 4006), mixed_rates.read()[3997:4006])
    with pytest.raises(InputError, match="no ECG channel"):
        read(folder / "edf/annotations-only.edf")


@pytest.mark.parametrize("task", [*TASKS, "electrodes"])
def test_each_recipe_makes_a_working_model(cli, small_root, tmp_path, monkeypatch, task):
    references = PublicData.references
    monkeypatch.setattr(PublicData, "references", lambda *named: references(*named)[:5])
    monkeypatch.setattr("heartread.training.beats.recipe.N_FOLDS", 2)
    steps = {"diagnosis": 2, "electrodes": 2, "beats": 15}.get(task, 40)
    code, printed = cli("train", task, "--data", small_root, "--steps", steps, "--out", tmp_path)
    assert code == 0, printed
    card = Model(tmp_path).card
    assert card.scores.keys() == shipped(task).card.scores.keys()
    assert card.thresholds.keys() == shipped(task).card.thresholds.keys()
    assert not card.has_private_data
    if task in TASKS:
        analysis = analyze(read(small_root / "chapman" / "JS00002"), tmp_path)
        assert analysis.available_models[task].card == card


def test_diagnoses_of_unseen_ptbxl_patients(cli, database):
    """A third of fold 9, listed as a user would list it."""
    examples = read_ptbxl(database("ptbxl")).part("validation").examples[::3]
    flags = {label: [label in e.labels for e in examples] for label in SUPERCLASSES}
    table = pd.DataFrame({"patient": [e.patient for e in examples], **flags})
    result = evaluate([e.path for e in examples], labels=table)
    assert (result.patients, len(result.table)) == ("unseen", 5)
    assert result.scores["tasks"]["labels"]["macro_auc"] > 0.92
    assert result.scores["tasks"]["labels"]["macro_f1"] > 0.72
    assert result.scores["tasks"]["labels"]["calibration_error"] < 0.04
    printed = cli("evaluate", database("ptbxl"), "--split", "train")[1]
    assert "were trained on this patient" in printed


def test_swapped_electrodes_of_unseen_patients_are_no_infarcts(database):
    examples = read_ptbxl(database("ptbxl")).part("validation").examples
    normal = [e.open() for e in examples if "statement/NORM" in e.labels][:22]
    stated = []
    for recording, swap in zip(normal, cycle(PLACEMENTS[1:])):
        assert analyze(recording).resting.conclusion.headline != "Check the electrodes"
        true = recording.read()[:, [TWELVE.index(name) for name in INDEPENDENT]]
        resting = analyze(Recording(true @ (DERIVATION @ swap.mixing).T, 100, TWELVE)).resting
        assert not any(d.present for d in resting.diagnoses if d.label == "superclass/MI")
        stated.append(swap.limbs == "RFL" or resting.conclusion.headline == "Check the electrodes")
    assert np.mean(stated) > 0.9


def test_the_benchmark_tasks_have_their_published_sizes(database):
    whole = read_ptbxl(database("ptbxl"))
    tasks = [whole.only(labels_named([name])) for name in BENCHMARK_TASKS]
    assert [len(task.classes) for task in tasks] == [71, 44, 23, 5, 19, 12]
    assert len(tasks[0].examples) - len(tasks[3].examples) == 411
    table = pd.read_csv(database("ptbxl") / "scp_statements.csv", index_col=0).dropna(
        subset="diagnostic"
    )
    for code, row in table.iterrows():
        parents = f"subclass/{row.diagnostic_subclass}", f"superclass/{row.diagnostic_class}"
        assert PARENTS[f"statement/{code}"] == parents


def test_ptbxl_gives_the_same_diagnoses_at_100_and_500_hz(database):
    examples = (read_ptbxl(database("ptbxl"), fs).examples for fs in (100, 500))
    pair = next(pair for pair in zip(*examples, strict=True) if pair[1].path.exists())
    slow, fast = ([d.probability for d in analyze(e.open()).resting.diagnoses] for e in pair)
    np.testing.assert_allclose(slow, fast, atol=0.05)


def test_chapman_in_both_layouts_and_a_challenge_record(database):
    (tabled,) = read_labelled(database("chapman-figshare")).examples
    row = read_table(database("chapman-figshare")).loc[tabled.patient]
    assert analyze(tabled.open()).resting.measurements.rate_bpm == pytest.approx(
        row.VentricularRate, abs=2
    )
    assert read_labelled(database("chapman"), classes=["4-rhythms"]).targets.sum(
        axis=0
    ).tolist() == [550, 211, 267, 174]
    (georgia,) = read_labelled(database("formats") / "challenge").examples
    assert "statement/CRBBB" in georgia.labels
    assert analyze(georgia.open()).resting.conclusion.names("CRBBB", "IRBBB")


def test_pretraining_leaves_out_every_held_out_patient(cli, small_root, tmp_path):
    folders = [small_root / "ptbxl" / "records100" / "00000", small_root / "chapman"]
    assert cli("pretrain", *folders, "--steps", 2, "--out", tmp_path)[0] == 0
    patients = Model(tmp_path).card.patients
    for name in ("ptbxl", "chapman"):
        examples = read_labelled(small_root / name).examples
        assert {e.split for e in examples if f"{name}/{e.patient}" in patients} == {"train"}
