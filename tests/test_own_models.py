"""Training from Python: a user's arrays, numbers and network, and runs that 0.3.0 began."""

import os
import re
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from twelve_lead import make_twelve, recording

from heartread import InputError, analyze, pretrain, train
from heartread.embedding import embed, predict
from heartread.leads import TWELVE
from heartread.models import Card, shipped
from heartread.networks.classifier import as_image, as_tokens
from heartread.networks.layers import TimeConv
from heartread.networks.registry import register_network
from heartread.networks.strips import PATCH, StripNetwork
from heartread.training.checkpoint import earlier_shipped_config
from heartread.training.run import CHECKPOINT

HEIGHTS = np.random.default_rng(0).permutation(np.linspace(-1, 1.5, 60))


@register_network("one-layer")
class OneLayer(StripNetwork):
    learning_rate = 0.02

    def __init__(self, config):
        super().__init__(config)
        self.filters = TimeConv(8, config.width, 3 * PATCH, PATCH, PATCH)

    def encode(self, signal):
        return (as_tokens(self.filters(as_image(signal))).relu(),)


@pytest.fixture(scope="module")
def array():
    return np.stack(
        [make_twelve(fs=100, t_height=h, seed=n).samples for n, h in enumerate(HEIGHTS)]
    )


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "patient": range(60),
            "split": ["train"] * 32 + ["validation"] * 28,
            "flat_t": (HEIGHTS < 0.25).astype(int),
            "t_uv": np.where(np.arange(60) % 9, 300 * HEIGHTS + 1000, np.nan),
        }
    )


def test_numbers_are_learnt_in_their_own_units_despite_gaps(cli, array, table, tmp_path):
    np.savez(tmp_path / "ecgs.npz", signals=array, fs=100)
    model = train(
        "diagnosis",
        tmp_path / "model",
        records=tmp_path / "ecgs.npz",
        labels=table,
        targets=["t_uv"],
        network="one-layer",
        steps=80,
    )
    assert model.card.scores["validation_t_uv_mae"] < 50  # the mean would be off by 190
    new = [recording(make_twelve(t_height=height, seed=99)) for height in (-0.5, 1)]
    np.testing.assert_allclose(predict(new, model)["t_uv"], [850, 1300], atol=100)
    with pytest.raises(InputError, match="predicts numbers"):
        analyze(new[0], model)
    options = ["--model", model.folder, "--out", tmp_path / "t.csv"]
    assert cli("predict", tmp_path / "ecgs.npz", *options)[0] == 0
    assert (pd.read_csv(tmp_path / "t.csv")["t_uv"] - table["t_uv"]).abs().mean() < 50
    options = ["--model", model.folder, "--labels", tmp_path / "labels.csv", "--out", tmp_path]
    table.to_csv(tmp_path / "labels.csv", index=False)
    code, printed = cli("evaluate", tmp_path / "ecgs.npz", *options, "--split", "validation")
    assert (code, "Mean absolute error" in printed) == (0, True), printed
    scored = pd.read_csv(tmp_path / "predictions.csv")
    assert (scored["t_uv_predicted"] - scored["t_uv_true"]).abs().mean() < 50
    if os.name == "posix":  # as readable as any other new file
        modes = {stat.S_IMODE(file.stat().st_mode) for file in model.folder.iterdir()}
        assert modes == {stat.S_IMODE((tmp_path / "ecgs.npz").stat().st_mode)}


def test_the_manuals_own_network_trains_and_then_runs_by_itself(cli, array, table, tmp_path):
    page = (Path(__file__).parents[1] / "docs" / "training-diagnoses.md").read_text("utf-8")
    (tmp_path / "mine.py").write_text(re.search(r"# my_network.py.*?(?=```)", page, re.DOTALL)[0])
    np.save(tmp_path / "ecgs.npy", array)
    table.to_csv(tmp_path / "labels.csv", index=False)
    options = ["--records", tmp_path / "ecgs.npy", "--fs", 100, "--labels", tmp_path / "labels.csv"]
    options += ["--plugin", tmp_path / "mine.py", "--network", "tiny", "--classes", "flat_t"]
    code, printed = cli("train", "diagnosis", *options, "--steps", 80, "--out", tmp_path / "m")
    assert code == 0, printed
    analyses = [analyze(recording(make_twelve(t_height=h)), tmp_path / "m") for h in (-0.3, 1.3)]
    found = [analysis.resting.diagnoses[0] for analysis in analyses]
    assert [diagnosis.present for diagnosis in found] == [True, False], (found, printed)


def test_latent_prediction_learns_without_collapsing(array, table, tmp_path):
    notes = []
    encoder = pretrain(
        array,
        tmp_path,
        labels=table,
        network="one-layer",
        contrastive=0,
        masked=0,
        latent=1,
        steps=40,
        fs=100,
        progress=lambda title, done, total, note="": notes.append(note),
    )
    assert (encoder.card.training["strips"], encoder.card.training["held_out"]) == (32, 28)
    losses = [float(note.split()[1]) for note in notes if note]
    assert losses[-1] < 0.95 * losses[0]
    features = embed(array, encoder, fs=100)
    assert max(abs(np.corrcoef(column, HEIGHTS)[0, 1]) for column in features.T) > 0.9


def test_a_run_that_0_3_0_began_is_finished(array, table, tmp_path):
    recordings = [recording(make_twelve(fs=100, t_height=h)) for h in HEIGHTS]
    options = {"records": recordings, "labels": table, "classes": "flat_t", "abnormal": "flat_t"}
    options |= {"network": "one-layer", "steps": 30}

    def stop(title, done, *_):
        if (title, done) == ("diagnosis", 20):
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("heartread.training.run.CHECKPOINT_EVERY_S", 0)
        with pytest.raises(KeyboardInterrupt):
            train("diagnosis", tmp_path, **options, progress=stop)
    with pytest.raises(InputError, match="other settings or data"):
        train("diagnosis", tmp_path, **options | {"records": recordings[::-1]})

    path, steps = tmp_path / CHECKPOINT, []
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    run = (
        "diagnosis {'steps': 30, 'learning_rate': 0.02, 'seed': 0} "
        f"one-layer ('statement/flat_t',) 0.0 0.0 {'0' * 64}"
    )
    save_file(tensors, path, {"format_version": "1", "run": run, "step": "19"})
    with pytest.raises(InputError, match="other settings or data"):
        train("diagnosis", tmp_path, **options, seed=1)
    with pytest.warns(UserWarning, match="earlier release"):
        model = train("diagnosis", tmp_path, **options, progress=lambda *a: steps.append(a[:2]))
    assert [done for title, done in steps if title == "diagnosis"] == list(range(20, 31))
    with safe_open(path, "pt") as file:
        assert file.metadata()["format_version"] == "2"
    assert model.card.abnormal == ("statement/flat_t",)
    assert model.card.scores["validation_labels_macro_auc"] > 0.9


def test_a_run_from_the_model_that_0_3_0_shipped_keeps_that_network(tmp_path):
    base = "479763c7cc3376cb731d199e81ddbb4c02f8fb85df1ecdd1b30cc31629d7ac14"
    for digest, members in ((base, 8), (shipped("qrs").sha256[::-1], None)):
        run = f"diagnosis {{'steps': 200, 'learning_rate': 0.001, 'seed': 0, 'base': '{digest}'}}"
        save_file({"a": torch.zeros(1)}, tmp_path / "state", {"run": run})
        assert (earlier_shipped_config(tmp_path / "state") or {}).get("members") == members


def test_a_card_of_0_3_0_opens_unchanged():
    stored = {
        "format_version": 1,
        "name": "diagnosis-cnn",
        "task": "diagnosis",
        "input": "resting-strip-100hz/1",
        "labels": ["statement/MALE"],
        "thresholds": {},
        "calibration": {"12 leads": {"slopes": [1.0], "offsets": [0.1], "thresholds": [None]}},
        "exclusive": False,
        "architecture": "cnn",
        "network": {"classes": 1, "crop": 1000, "width": 64},
        "training": {"steps": 200, "learning_rate": 0.024, "seed": 0},
        "data": [{"database": "private", "use": "training", "patients": None}],
        "scores": {"validation_labels_macro_auc": 0.9},
    }
    assert Card.model_validate(stored).model_dump(mode="json") == stored | {"abnormal": []}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["flat_t"], "abnormal": ["flat"]}, "none of the classes"),
        ({"targets": ["t_uv"], "label_smoothing": True}, "goes with classes"),
        ({"classes": ["flat_t"], "steps": 0}, "1 or more"),
        ({"classes": ["flat_t"], "network": "resnet"}, "Choose from"),
        ({"classes": ["flat_t"], "network": "cnn", "leads": TWELVE[6:]}, "lead I or II"),
    ],
)
def test_bad_options_stop_before_training(array, table, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        train("diagnosis", tmp_path / "m", records=array, labels=table, fs=100, **options)
    assert not (tmp_path / "m").exists()


def test_a_table_cannot_validate_on_patients_that_the_model_has_seen(database, tmp_path):
    folder = database("ptbxl")
    ecgs = pd.read_csv(folder / "ptbxl_database.csv", nrows=40).query("strat_fold < 9")
    table = pd.DataFrame({"record": ecgs["filename_lr"], "patient": range(len(ecgs))})
    table["labels"] = "NORM"
    with pytest.raises(InputError, match="this validation patient trained"):
        train("diagnosis", tmp_path, records=folder, labels=table)
