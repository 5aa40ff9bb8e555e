import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twelve_lead import make_twelve, recording, write_twelve

from heartread import InputError, Recording
from heartread.embedding import embed, predict
from heartread.leads import TWELVE
from heartread.models import shipped


@pytest.fixture(scope="module")
def ecgs():
    """More than a batch; every other one has its T waves upside down."""
    return [make_twelve(fs=100, t_height=(1, -0.6)[n % 2], seed=n) for n in range(18)]


def test_a_row_depends_on_its_ecg_alone_however_that_is_given(ecgs, tmp_path):
    features = embed([recording(ecg) for ecg in ecgs])
    assert (len(features), features.dtype, np.isfinite(features).all()) == (18, "float32", True)
    array = np.stack([ecg.samples for ecg in ecgs[-3:]])
    np.save(tmp_path / "a.npy", 1000 * array.swapaxes(1, 2))
    for same in (
        embed(array, fs=100, leads=TWELVE),
        embed(tmp_path / "a.npy", fs=100, units="uV"),
        embed(recording(ecg, TWELVE[::-1]) for ecg in ecgs[-3:]),
    ):
        np.testing.assert_allclose(same, features[-3:], atol=2e-3)
    distances = np.linalg.norm(features[:, None] - features, axis=-1) + 1e9 * np.eye(18)
    assert (distances.argmin(axis=1) % 2 == np.arange(18) % 2).all()


@given(st.integers(0, 10**6))
def test_the_graph_is_finite_with_any_leads_and_waves_flattened(seed):
    rng = np.random.default_rng(seed)
    beat = rng.normal(size=(4, 8, 112)) * (rng.random((4, 8, 1)) < 0.3)
    beat[..., slice(*sorted(rng.integers(112, size=2)))] = 0
    inputs = {"beat": beat, "remainder": np.zeros((4, 8, 1000)), "timing": np.zeros((4, 3, 1000))}
    outputs = shipped("diagnosis").run(
        ["logits", "embedding"], **{name: a.astype(np.float32) for name, a in inputs.items()}
    )
    assert all(np.isfinite(values).all() for values in outputs)


def test_an_unusable_ecg_keeps_its_row_and_is_named(ecgs):
    flat = Recording(np.zeros((1000, 12)), 100, TWELVE)
    with pytest.warns(UserWarning, match="2 of 3 ECGs.*record 0: its standard leads are flat"):
        features = embed([flat, recording(ecgs[0]), recording(ecgs[1]).crop(0, 3)])
    assert np.isnan(features).all(axis=1).tolist() == [True, False, True]


def test_what_cannot_work_is_refused_with_its_cause(ecgs):
    one = recording(ecgs[0])
    for call, message in [
        (lambda: embed([]), "no recording"),
        (lambda: embed(Recording(ecgs[0].samples, 100)), "Name the leads"),
        (lambda: embed(Recording(1000 * ecgs[0].samples, 100, TWELVE)), "right unit"),
        (lambda: embed(one, shipped("qrs")), "is for qrs"),
        (lambda: predict(one, shipped("diagnosis")), "predicts no numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_command_writes_a_table_and_replaces_nothing(cli, ecgs, tmp_path):
    write_twelve(tmp_path / "in", "a", ecgs[0])
    (tmp_path / "in" / "broken.edf").write_text("no ECG")
    out = tmp_path / "features.csv"
    code, printed = cli("embed", tmp_path / "in", "--out", out)
    assert (code, "broken.edf" in printed, "2 rows, of which 1" in printed) == (1, True, True)
    table = pd.read_csv(out, index_col="record")
    np.testing.assert_allclose(table.iloc[0], embed(tmp_path / "in" / "a.hea")[0], atol=1e-4)
    assert table.iloc[1].isna().all()
    assert "is kept" in cli("embed", tmp_path / "in", "--out", out)[1]

    program = (
        "import sys, heartread.cli\n"
        "heartread.cli.app(sys.argv[1:], standalone_mode=False)\n"
        "assert 'torch' not in sys.modules"
    )
    arguments = ["embed", tmp_path / "in" / "a.hea", "--out", tmp_path / "features.npz"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    np.testing.assert_allclose(np.load(tmp_path / "features.npz")["values"], table[:1], atol=1e-4)
