"""Models that users stored before the detector saw P waves, made from the shipped weights."""

import numpy as np
import pytest
from synthetic import make_ecg

from heartread import Recording, analyze
from heartread.models import shipped
from heartread.networks.registry import build_network
from heartread.training.export import load_weights, save_model
from heartread.training.run import card_for, copy_matching


@pytest.mark.slow
@pytest.mark.parametrize("task", ["qrs", "beats"])
def test_an_earlier_graph_runs_beside_the_shipped_ones(task, tmp_path):
    network = build_network(task)
    copy_matching(load_weights(shipped(task)), network)
    thresholds = shipped(task).card.thresholds
    stated = {name: thresholds[name] for name in thresholds.keys() - {"p", "refractory_frames"}}
    card = card_for(network, "earlier", {}, [], thresholds=stated, architecture="")
    model = save_model(network, card, tmp_path)
    assert "cues" not in model.input_names and "p_presence" not in model.output_names

    ecg = make_ecg(60, pattern="NNNV")
    analysis = analyze(Recording(ecg.samples, ecg.fs), model)
    np.testing.assert_allclose(analysis.beats["time_s"], ecg.times, atol=0.05)
    assert analysis.beats["label"].tolist() == ecg.symbols
    assert analysis.p_waves.empty == (task == "qrs")
