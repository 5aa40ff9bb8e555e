import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from synthetic import make_af, make_ecg, write_annotations, write_wfdb

from heartread import InputError, Model, Recording, analyze
from heartread.beats.labels import decide
from heartread.beats.vocabulary import KIND_NAMES, kind_set
from heartread.models import TASKS, shipped
from heartread.networks.registry import architecture_of, build_network
from heartread.training.beats.calibration import calibrate
from heartread.training.checkpoint import Checkpoint
from heartread.training.export import load_weights
from heartread.training.loop import Hyperparameters, fit
from heartread.training.run import CHECKPOINT


def train_toy(seed=0, **options):
    torch.manual_seed(0)
    layers = [torch.nn.Linear(16, 16), torch.nn.Dropout(0.1), torch.nn.Linear(16, 1)]
    network = torch.nn.Sequential(*layers)
    fit(
        network,
        lambda rng: {"x": rng.normal(size=(32, 16)).astype(np.float32)},
        lambda net, batch: (net(batch["x"])[:, 0] - batch["x"].sum(1)).square().mean(),
        Hyperparameters(80, 0.05, seed=seed),
        **options,
    )
    return network.state_dict()


def same(a, b):
    return all(torch.equal(a[name], b[name]) for name in a)


def test_the_loop_learns_and_follows_its_seed():
    losses = []
    weights = train_toy(on_step=lambda _, loss: losses.append(loss))
    assert np.mean(losses[-5:]) < 0.1 * losses[0]
    assert same(weights, train_toy())
    assert not same(weights, train_toy(seed=1))


def test_a_resumed_run_ends_with_the_same_weights(tmp_path):
    checkpoint, steps = Checkpoint(tmp_path / "state", "toy", every_s=0), []

    def interrupt(step, _):
        if step == 33:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_toy(checkpoint=checkpoint, on_step=interrupt)
    resumed = train_toy(checkpoint=checkpoint, on_step=lambda step, _: steps.append(step))
    assert steps[0] == 33  # a step is saved only once it has been reported
    assert same(resumed, train_toy())
    with pytest.raises(InputError, match="other settings"):
        train_toy(checkpoint=replace(checkpoint, run="another"))


@pytest.mark.parametrize("task", TASKS)
def test_each_shipped_graph_is_its_weights(task):
    model = shipped(task)
    card = model.card
    network = build_network(architecture_of(card), card.network).eval()
    network.load_state_dict(load_weights(model))
    torch.manual_seed(0)
    inputs = {name: tensor for name, (tensor, _) in network.example_inputs().items()}
    exported = model.run(network.outputs, **{name: t.numpy() for name, t in inputs.items()})
    for got, expected in zip(exported, network(**inputs), strict=True):
        np.testing.assert_allclose(got, expected.detach(), atol=2e-3, rtol=1e-3)
    assert b"site-packages" not in (model.folder / "model.onnx").read_bytes()


@pytest.mark.skipif(
    not Path("/proc/self/maps").exists(), reason="needs Linux's list of mapped files"
)
def test_a_resumed_checkpoint_is_not_mapped_while_it_is_replaced(tmp_path):
    network = torch.nn.Linear(16, 16)
    optimiser = Hyperparameters(1, 0.1).optimiser(network)
    network(torch.ones(16)).sum().backward()
    optimiser.step()
    checkpoint = Checkpoint(tmp_path / "state", "toy")
    checkpoint.save(network, optimiser, 1)
    assert checkpoint.restore(network, optimiser) == 1
    assert str(checkpoint.path) not in Path("/proc/self/maps").read_text()


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    odds = rng.normal(0, 2, 20_000)
    is_v = rng.random(len(odds)) < 1 / (1 + np.exp(-odds))
    logits = np.full((len(odds), len(KIND_NAMES)), -90.0)
    logits[:, 0], logits[:, KIND_NAMES.index("ventricular")] = 0, 3 * odds
    calibration = calibrate(logits, np.where(is_v, kind_set("ventricular"), kind_set("normal")))
    kinds, confidence = decide(logits, calibration)
    assert calibration["temperature"] == pytest.approx(3, rel=0.05)
    assert confidence.mean() == pytest.approx(np.mean((kinds != 0) == is_v), abs=0.01)


def write_patients(folder, seeds):
    """Patients whose annotator calls the wide early beats supraventricular."""
    for seed in seeds:
        ecg = make_ecg(90, pattern="NNNV", seed=seed)
        symbols = [symbol.replace("V", "A") for symbol in ecg.symbols]
        write_wfdb(folder, f"jane-roe-{seed}", replace(ecg, symbols=symbols))
    return folder


@pytest.mark.slow
def test_fine_tuning_learns_the_users_labels_and_names_no_patient(cli, tmp_path):
    records, others = write_patients(tmp_path / "a", [1, 2]), write_patients(tmp_path / "b", [3])
    out = tmp_path / "model"
    options = ["--validation", others, "--steps", 60, "--learning-rate", 0.003, "--out", out]
    code, printed = cli("train", "beats", "--records", records, *options)
    assert code == 0, printed
    card = Model(out).card
    assert card.scores["before_s_sensitivity"] < 0.1 < 0.9 < card.scores["after_s_sensitivity"]
    assert card.patients == shipped("beats").card.patients
    assert all(b"jane" not in path.read_bytes() for path in out.iterdir())
    assert "is unknown" in cli("evaluate", others, "--skip", 0, "--model", out)[1]
    cli("analyze", others, "--model", out, "--out", tmp_path / "out")
    result = json.loads((tmp_path / "out" / "jane-roe-3.json").read_text())
    assert result["summary"]["beats_by_label"]["V"] == 0
    assert [model["name"] for model in result["models"][:4]] == [
        "qrs",
        "vf",
        "af",
        "beats-fine-tuned",
    ]


def write_af(folder):
    ecg = make_af()
    write_wfdb(folder, "a", ecg)
    notes = ["(AFIB"] + [""] * len(ecg.times)
    write_annotations(folder / "a.atr", [0, *ecg.times], ["+", *ecg.symbols], 250, notes)
    return ecg


@pytest.mark.slow
@pytest.mark.parametrize("task", ["qrs", "af"])
def test_the_earlier_stages_fine_tune_too(cli, tmp_path, task):
    ecg = write_af(tmp_path)
    code, printed = cli("train", task, "--records", tmp_path, "--steps", 5, "--out", tmp_path / "m")
    assert code == 0, printed
    assert not same(load_weights(Model(tmp_path / "m")), load_weights(shipped(task)))
    summary = analyze(Recording(ecg.samples, 250), tmp_path / "m").summary
    assert (summary.n_beats, summary.af_burden > 0.9) == (len(ecg.times), True)


@pytest.mark.slow
def test_the_command_continues_after_a_kill(cli, tmp_path):
    write_af(tmp_path / "a")
    arguments = ["train", "af", "--records", str(tmp_path / "a"), "--steps", "40", "--out"]
    program = (
        "import sys, heartread.cli, heartread.training.run as run\n"
        "run.CHECKPOINT_EVERY_S = 0\n"
        "heartread.cli.main(sys.argv[1:])"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments, tmp_path / "killed"]
    ) as child:
        while child.poll() is None and not (tmp_path / "killed" / CHECKPOINT).exists():
            time.sleep(0.01)
        child.kill()
    assert (tmp_path / "killed" / CHECKPOINT).exists()
    assert not (tmp_path / "killed" / "card.json").exists()
    assert [cli(*arguments, tmp_path / name)[0] for name in ("killed", "whole")] == [0, 0]
    assert same(*(load_weights(Model(tmp_path / name)) for name in ("killed", "whole")))


def test_training_stops_before_it_starts_on_bad_input(cli, tmp_path):
    records, out = write_patients(tmp_path / "a", [1]), tmp_path / "model"
    ecg = make_ecg(90)
    write_wfdb(tmp_path / "shifted", "a", replace(ecg, times=ecg.times + 0.4))
    for options, message in [
        (["beats"], "either --data"),
        (["beats", "--data", tmp_path], "heartread data mitdb"),
        (["beats", "--records", tmp_path], "holds no record"),
        (["beats", "--records", records, "--validation", records], "also in the training data"),
        (["beats", "--records", tmp_path / "shifted"], "no annotation"),
        (["af", "--records", records], "rhythm annotations"),
    ]:
        code, printed = cli("train", *options, "--out", out)
        assert (code, message in printed) == (1, True), printed
    assert not out.exists()


def test_a_model_folder_is_not_trained_over(cli, tmp_path):
    (tmp_path / "card.json").write_text("{}")
    code, printed = cli("train", "beats", "--records", tmp_path, "--out", tmp_path)
    assert (code, "holds a model" in printed) == (1, True)
