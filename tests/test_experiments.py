"""Each experiment, on few records and for few steps."""

import json
from pathlib import Path

import pytest

from heartread import Model

OWN = ("--network", "patches", "--plugin", Path(__file__).with_name("own_network.py"))


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


def reproduce(cli, root, work, out, experiment, rows, *options):
    only = [part for row in rows for part in ("--only", row)]
    folders = ["--data", root, "--out", out, "--work", work]
    code, printed = cli(
        "reproduce", experiment, *folders, *only, "--effort", 0.01, "--seeds", 1, *options
    )
    assert code == 0, printed
    found = json.loads((out / "results.json").read_text())["rows"]
    assert [row["name"] for row in found] == rows
    assert all(f"({plot.name})" in (out / "results.md").read_text() for plot in out.glob("*.png"))
    assert any(out.glob("*.png"))
    return found


@pytest.mark.parametrize(
    ("experiment", "rows"),
    [
        ("hybrid", ["ptbxl/cnn", "ptbxl/cnn-transformer+ssl", "chapman/rate-rule", "mitdb/bilstm"]),
        ("label-efficiency", ["10%/scratch", "10%/masked"]),
        ("transfer", ["ptbxl-to-chapman/transformer", "chapman-to-mitdb/cnn-transformer+ssl"]),
        ("noise", ["clean/patches", "-6dB/patches"]),
        ("drift", ["scaffold"]),
        ("privacy", ["chapman/frozen", "ptbxl/private"]),
        (
            "federated",
            [
                "centralized",
                "federated",
                "local",
                "ssl-federated",
                "private",
                "patches/federated",
                "by-device/federated",
                "two-hospitals/federated",
            ],
        ),
    ],
)
def test_an_experiment_scores_each_row(cli, small_root, work, tmp_path, experiment, rows):
    for row in reproduce(cli, small_root, work, tmp_path, experiment, rows, "--jobs", 1, *OWN):
        assert all(0 <= row[key] <= 1 for key in ("accuracy", "macro_f1", "macro_auc"))
        low, high = row.get("macro_auc_interval", [0, 1])
        assert low <= row["macro_auc"] <= high


def test_attention_is_compared_with_time(cli, small_root, work, tmp_path):
    rows = ["cnn-transformer/qrs-if-changed", "shipped/qrs-if-changed"]
    for row in reproduce(cli, small_root, work, tmp_path, "attention", rows, "--jobs", 1):
        assert 0.05 < row["time"] < 0.25
        assert row["ratio"] == pytest.approx(row["attention"] / row["time"])


def test_arrhythtransform_resumes_and_leaves_models(cli, small_root, work, tmp_path):
    arguments = cli, small_root, work, tmp_path, "arrhythtransform", ["AT-V", "AT-V/by-patient"]
    at_random, by_patient = reproduce(*arguments, "--jobs", 2)
    assert at_random["test_beats"] == 8568
    assert at_random["accuracy"] > 0.85 > by_patient["accuracy"]
    assert "mitdb/100" in Model(tmp_path / "models" / "AT-V").card.patients
    assert "mitdb/100" not in Model(tmp_path / "models" / "AT-V-by-patient").card.patients
    written = {path: path.stat().st_mtime_ns for path in work.iterdir()}
    assert reproduce(*arguments, "--jobs", 1) == [at_random, by_patient]
    assert written == {path: path.stat().st_mtime_ns for path in work.iterdir()}


def test_wrong_requests_are_refused_before_any_work(cli, tmp_path):
    options = ["--data", tmp_path, "--out", tmp_path]
    assert "Choose from ptbxl/cnn" in cli("reproduce", "hybrid", *options, "--only", "cnn")[1]
    assert "heartread data mitdb" in cli("reproduce", "arrhythtransform", *options)[1]
    (tmp_path / "results.json").write_text("{}")
    assert "will not replace it" in cli("reproduce", "noise", *options)[1]
