import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score
from twelve_lead import make_twelve, recording, write_twelve

from heartread import InputError, Model, analyze
from heartread.datasets.labelled_folders import read_labelled
from heartread.diagnosis.probabilities import calibrated
from heartread.embedding import network_inputs
from heartread.experiments.runs import PAPER_NETWORKS
from heartread.models import shipped
from heartread.networks.classifier import Classifier
from heartread.networks.registry import build_network, network_type
from heartread.networks.wave_features import Measurements
from heartread.scoring.classification import Answers, bootstrap, calibration_error
from heartread.training.diagnosis.calibration import calibrate_lead_sets
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.examples import ClassificationLoss, with_mixup
from heartread.training.diagnosis.flutter import FIBRILLATION, FLUTTER, with_flutter_threshold
from heartread.training.diagnosis.publishing import predict
from heartread.training.diagnosis.self_supervised import ViewSampler, nt_xent
from heartread.training.diagnosis.supervised import Supervision, train_classifier
from heartread.training.export import load_weights
from heartread.training.run import TrainOptions


@given(st.integers(0, 10**6))
def test_scores_are_those_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.random((80, 3)) < 0.4
    scores = (rng.random(truth.shape) + 0.3 * truth).round(1)
    answers = Answers(truth, scores, scores > 0.6, np.arange(80))
    assert answers.macro_auc() == pytest.approx(roc_auc_score(truth, scores))
    assert answers.macro_f1() == pytest.approx(f1_score(truth, scores > 0.6, average="macro"))


def test_intervals_resample_patients_and_not_records():
    values = np.random.default_rng(0).normal(size=100).repeat(9)
    low, high = bootstrap(np.arange(100).repeat(9), lambda rows: values[rows].mean())
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.15)


def test_calibration_mends_probabilities_and_validates_only_what_it_can():
    rng = np.random.default_rng(0)
    odds = rng.normal([-1, -1, -12], 3, (5000, 3))
    truth = rng.random(odds.shape) < expit(odds)
    blind = np.where([True, False, True], odds, rng.normal(size=odds.shape))
    held_out = {"12 leads": (2 * odds + 1, truth), "lead I": (blind, truth)}
    found = calibrate_lead_sets(
        held_out, ["statement/NORM", "statement/LVH", "statement/WPW"], False
    )
    assert calibration_error(truth, calibrated(2 * odds + 1, found["12 leads"], False)).max() < 0.02
    assert [t is not None for t in found["12 leads"].thresholds] == [True, True, False]
    assert found["lead I"].thresholds == (None, None, None)


def test_a_timid_network_that_divides_its_cases_marks_them_present():
    truth = (np.arange(30) < 12)[:, None]
    logits = 0.2 * truth + np.random.default_rng(0).uniform(0, 0.1, truth.shape)
    found = calibrate_lead_sets({"12 leads": (logits, truth)}, ["statement/a"], False)["12 leads"]
    assert ((calibrated(logits, found, False) >= found.thresholds[0]) == truth).all()


def test_the_flutter_threshold_lets_2_per_cent_of_fibrillation_through():
    rng, classes = np.random.default_rng(0), [FLUTTER, FIBRILLATION]
    truth = np.eye(2, dtype=bool)[(np.arange(4000) >= 100).astype(int)]
    logits = rng.normal(-5 + 3 * truth, 1)
    by_f1 = calibrate_lead_sets({"12 leads": (logits, truth)}, classes, False)["12 leads"]
    found = with_flutter_threshold(by_f1, logits, truth, classes)
    called = calibrated(logits, found, False)[:, 0] >= found.thresholds[0]
    assert called[100:].mean() == pytest.approx(0.02, abs=0.002)
    assert found.thresholds[0] < by_f1.thresholds[0]
    assert found.thresholds[1] == by_f1.thresholds[1]


@given(st.floats(0.12, 0.26), st.integers(50, 75))
def test_the_graphs_measurements_follow_the_pr_interval(pr_s, bpm):
    ecg = make_twelve(fs=100, bpm=bpm, pr_s=pr_s)
    inputs = network_inputs(recording(ecg), shipped("qrs"))[0]
    parts = [torch.tensor(inputs[name][None]) for name in ("beat", "remainder", "timing")]
    qrs_end, _, p_middle = 0.1 * Measurements()(*parts)[0, 306:309]
    assert qrs_end == pytest.approx(0.09, abs=0.025)
    assert -p_middle == pytest.approx(pr_s - 0.045, abs=0.025)


def test_nt_xent_is_the_papers_formula():
    torch.manual_seed(0)
    z = torch.randn(6, 4)
    likeness = torch.exp(torch.cosine_similarity(z[:, None], z, dim=-1) / 0.07)
    terms = [likeness[i, (i + 3) % 6] / likeness[i, torch.arange(6) != i].sum() for i in range(6)]
    assert nt_xent(z[:3], z[3:]).item() == pytest.approx(
        -torch.stack(terms).log().mean().item(), rel=1e-4
    )


def test_views_differ_and_mask_15_per_cent():
    strips = np.stack([make_twelve(fs=100, seed=s).samples.T[:8] for s in range(10)])
    batch = ViewSampler(strips, np.arange(10), 250)(np.random.default_rng(0))
    assert batch["first"].shape == batch["second"].shape == (10, 8, 250)
    assert batch["masked"].mean() == pytest.approx(0.15, abs=0.011)
    assert (
        np.abs(batch["first"] - batch["second"]).mean()
        > 2 * np.abs(batch["first"] - batch["clean"]).mean()
    )


def test_mixup_blends_inputs_and_targets_alike():
    batch = with_mixup(lambda _: {"strip": np.eye(5)[:, None], "target": np.eye(5)}, 0.2)(
        np.random.default_rng(0)
    )
    np.testing.assert_allclose(batch["strip"][:, 0], batch["target"])
    np.testing.assert_allclose(batch["target"].sum(axis=1), 1, rtol=1e-6)
    assert (batch["target"] > 0).sum() > 5


@pytest.mark.parametrize(("exclusive", "best"), [(False, [0.95, 0.05]), (True, [0.95, 0.05])])
def test_label_smoothing_caps_the_best_answer(exclusive, best):
    network = build_network("cnn", {"classes": 2})
    logits = (
        torch.tensor(best).log() if exclusive else torch.tensor(best).logit()
    ).requires_grad_()
    network.member_logits = lambda _: logits[None, None]
    ClassificationLoss(exclusive, np.ones(2), 0.1)(
        network, {"target": torch.tensor([[1.0, 0]])}
    ).backward()
    assert logits.grad.abs().max() < 1e-6


def test_the_four_networks_have_the_same_budget():
    networks = [build_network(name, {"classes": 5}) for name in PAPER_NETWORKS]
    sizes = [sum(p.numel() for p in network.parameters()) for network in networks]
    assert max(sizes) < 1.25 * min(sizes)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Patients whose T waves are upright or upside down, under names that must not leak."""
    folder, rows = tmp_path_factory.mktemp("study"), ["record,patient,labels,split"]
    for number in range(56):
        height, label = [(1, "upright"), (-0.6, "<b>down</b>")][number % 2]
        ecg = make_twelve(fs=100, bpm=55 + number % 35, t_height=height, seed=number)
        write_twelve(folder, f"jane{number}", ecg)
        split = "train" if number < 24 else "validation" if number < 48 else "test"
        rows.append(f"jane{number},jane-roe-{number},{label},{split}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def train(cli, study, out, *options):
    labels = ["--labels", study / "labels.csv", "--classes", "upright,<b>down</b>"]
    code, printed = cli("train", "diagnosis", "--records", study, *labels, "--out", out, *options)
    assert code == 0, printed
    assert all(b"jane" not in path.read_bytes() for path in out.iterdir())
    return Model(out)


@pytest.mark.parametrize("network", ["cnn", "transformer", "median-beat"])
def test_each_network_learns_a_users_classes(study, tmp_path, network):
    labelled = read_labelled(study, study / "labels.csv", ["upright", "<b>down</b>"])
    input_name = network_type(network, Classifier).input_name
    corpus = Corpus.read(labelled.part("train", "test"), input_name, lambda *_: None)
    options, supervision = TrainOptions("diagnosis", tmp_path), Supervision(mixup=True, batch=16)
    trained, _ = train_classifier(options, network, corpus.part("train"), supervision, 25)
    test = corpus.part("test")
    logits = predict(trained, test.arrays, test.rows)
    assert (logits.argmax(axis=1) == test.labelled.targets.argmax(axis=1)).all()


@pytest.mark.slow
def test_a_recurrent_network_learns_and_is_exported(cli, study, tmp_path):
    model = train(cli, study, tmp_path, "--network", "bilstm", "--steps", 25, "--mixup")
    assert model.card.scores["validation_labels_macro_auc"] > 0.99
    resting = analyze(recording(make_twelve(t_height=-0.6, seed=99)), model).resting
    assert [(d.code, d.present) for d in resting.diagnoses] == [
        ("upright", False),
        ("<b>down</b>", True),
    ]


@pytest.mark.slow
def test_pretrain_then_fine_tune_then_evaluate_then_report(cli, study, tmp_path):
    encoder = tmp_path / "encoder"
    code, printed = cli(
        "pretrain", study, "--labels", study / "labels.csv", "--steps", 30, "--out", encoder
    )
    assert (code, "24 strips. Left out: 32 recordings" in printed) == (0, True), printed
    with pytest.raises(InputError, match="Fine-tune it"):
        analyze(recording(make_twelve()), encoder)
    model = train(
        cli, study, tmp_path / "model", "--model", encoder, "--steps", 25, "--label-smoothing"
    )
    before, after = (
        load_weights(m)["encoder.layers.0.key.weight"].flatten() for m in (Model(encoder), model)
    )
    assert torch.cosine_similarity(before, after, dim=0) > 0.9

    options = ["--model", model.folder, "--out", tmp_path]
    assert cli("evaluate", study, "--labels", study / "labels.csv", *options)[0] == 0
    results = json.loads((tmp_path / "evaluation.json").read_text())
    assert (results["ecgs"], results["patients"]) == (8, "unknown")
    assert results["tasks"]["labels"]["macro_f1"] == 1
    assert cli("analyze", study / "jane55.hea", *options)[0] == 0
    page = (tmp_path / "jane55.html").read_text()
    assert ("&lt;b&gt;down" in page, "<b>down" in page, "Attention along" in page) == (
        True,
        False,
        True,
    )


@pytest.mark.slow
def test_fine_tuning_the_shipped_model_keeps_what_it_knows(cli, study, tmp_path):
    text = (
        (study / "labels.csv").read_text().replace("upright", "NORM").replace("<b>down</b>", "STTC")
    )
    (tmp_path / "labels.csv").write_text(text.replace("STTC", "superclass/STTC"))
    options = ["--labels", tmp_path / "labels.csv", "--steps", 1, "--out", tmp_path / "model"]
    assert cli("train", "diagnosis", "--records", study, *options)[0] == 0
    card = Model(tmp_path / "model").card
    assert card.scores["validation_labels_macro_auc"] == 1
    assert (card.patients, card.has_private_data) == (shipped("diagnosis").card.patients, True)
