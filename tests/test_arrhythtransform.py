import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_ecg, write_wfdb

from heartread import Model, Recording, analyze
from heartread.beats.single_labels import type_logits
from heartread.beats.stream import BeatStream
from heartread.datasets.annotated import read_reference
from heartread.datasets.typed_beats import TABLE_I, TypedBeats, paper_split, read_typed_beats
from heartread.models import choose_models
from heartread.networks.arrhythtransform import VARIANTS, ArrhythTransform
from heartread.signal.single_beats import single_beats
from heartread.training.loop import Step
from heartread.training.single_beats import (
    FAST,
    PAPER,
    EpochSampler,
    save_arrhythtransform,
    train_on_beats,
)


def test_the_networks_have_the_papers_sizes():
    sizes = [sum(p.numel() for p in ArrhythTransform(c).parameters()) for c in VARIANTS.values()]
    assert sizes == [18471, 18471, 35559, 35559, 44935, 44935]


@given(st.sampled_from(list(VARIANTS.values())), st.sampled_from([8, 16, 32]), st.integers(0, 99))
def test_skipping_the_other_tokens_changes_nothing(config, patch, seed):
    torch.manual_seed(seed)
    network, beats = ArrhythTransform(replace(config, patch=patch)), torch.randn(3, 256)
    tokens = network.tokens(beats)
    for layer in network.layers:
        tokens, attention = layer(tokens)
    in_full = network.head(network.norm(tokens[:, 0])), attention[:, :, 0]
    torch.testing.assert_close(network(beats), in_full, atol=1e-5, rtol=1e-4)


def test_the_embedding_is_the_papers_convolution():
    network, beats = ArrhythTransform(), torch.randn(3, 256)
    (linear,) = network.embedding
    convolved = torch.conv1d(beats[:, None], linear.weight[:, None], linear.bias, stride=32)
    torch.testing.assert_close(network.tokens(beats)[:, 1:], convolved.mT + network.positions)


@pytest.mark.parametrize("fs", [128, 257, 360, 1000])
def test_a_beat_is_a_second_about_its_peak_and_is_padded_at_the_edge(fs):
    seconds = np.arange(3 * fs) / fs
    middle, first = single_beats(np.cos(2 * np.pi * 3 * seconds), np.array([fs, 0]), fs)
    np.testing.assert_allclose(
        middle[8:-8], np.cos(2 * np.pi * 3 * (np.arange(8, 248) / 256 - 0.5)), atol=0.05
    )
    np.testing.assert_allclose(first[:115], 1, atol=0.01)


def numbered(counts):
    types = np.repeat(np.arange(len(counts)), counts)
    numbers = np.arange(len(types))
    return TypedBeats(numbers[:, None], types, numbers, numbers)


def test_the_split_is_table_one_and_follows_its_seed():
    beats = numbered([75052, 8075, 7259, 2546, 7130, 803, 7028])
    parts = paper_split(beats, seed=0)
    assert [*zip(*(np.bincount(part.types) for part in parts), strict=True)] == [*TABLE_I.values()]
    assert len(np.unique(TypedBeats.joined(parts).times)) == 42841
    np.testing.assert_array_equal(parts[2].times, paper_split(beats, seed=0)[2].times)
    assert not np.array_equal(parts[2].times, paper_split(beats, seed=1)[2].times)


@given(st.integers(1, 200), st.integers(0, 5))
def test_an_epoch_holds_every_beat_once(count, epoch):
    sampler, steps = EpochSampler(numbered([count]), 32, augmented=False), -(-count // 32)
    drawn = [sampler(Step(0, epoch * steps + number + 1))["beat"] for number in range(steps)]
    assert sorted(np.concatenate(drawn).ravel()) == list(range(count))
    assert PAPER.steps(29989) == 93800


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    headers = [write_wfdb(folder, f"p{s}", make_ecg(120, 360, "NNVN", seed=s)) for s in (1, 2)]
    beats = read_typed_beats(map(read_reference, headers))
    torch.manual_seed(0)
    network = ArrhythTransform()
    train_on_beats(network, beats, replace(FAST, epochs=15))
    return network, beats, save_arrhythtransform(network, folder / "model")


def test_the_exported_graph_gives_the_same_answers(trained):
    network, beats, model = trained
    np.testing.assert_allclose(
        type_logits(model, beats.waves), network(torch.tensor(beats.waves))[0].detach(), atol=1e-4
    )


@pytest.mark.parametrize("fs", [128, 500])
def test_it_labels_a_new_recording_from_the_lead_it_knows(trained, fs):
    ecg = make_ecg(140, fs, "NNNV", seed=7)
    analysis = analyze(Recording(ecg.samples[:, ::-1], fs, ["V1", "MLII"]), trained[2])
    assert analysis.beats["label"].tolist() == ecg.symbols


@given(st.lists(st.integers(0, 20000), max_size=8))
def test_its_stream_is_the_same_wherever_it_is_cut(trained, cuts):
    samples = make_ecg(80, pattern="NNV").samples
    samples[5000:14000] = np.nan

    def labelled(pieces):
        stream = BeatStream(250, ["II", "V1"], choose_models([trained[2]]))
        return np.concatenate(
            [
                out.beats["kinds"]
                for out in (*map(stream.push, pieces), stream.push(np.empty((0, 2)), True))
            ]
        )

    np.testing.assert_allclose(
        labelled(np.split(samples, sorted(cuts))), labelled([samples]), atol=1e-3
    )


def test_evaluate_and_train_take_it_like_any_other(cli, trained, tmp_path):
    records = write_wfdb(tmp_path / "records", "new", make_ecg(60, 360, "NNV", seed=9)).parent
    options = ["--records", records, "--steps", 3, "--out", tmp_path / "tuned"]
    assert cli("train", "beats", "--model", trained[2].folder, *options)[0] == 0
    assert Model(tmp_path / "tuned").card.architecture == "arrhythtransform"
    assert (
        cli("evaluate", records, "--model", tmp_path / "tuned", "--skip", 0, "--out", tmp_path)[0]
        == 0
    )
    assert json.loads((tmp_path / "evaluation.json").read_text())["gross"]["v"]["f1"] == 1
