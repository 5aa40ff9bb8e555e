import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import kstest
from twelve_lead import write_site

import heartread
from heartread import InputError, Model
from heartread.datasets.labelled import Labelled, LabelledEcg
from heartread.diagnosis.probabilities import calibrated
from heartread.federation import histograms, partitions
from heartread.federation.coordinator import Coordinator, average
from heartread.federation.deployment.kits import read_kit
from heartread.federation.frozen import LinearProbe, features_of
from heartread.federation.privacy import Budget, by_example, check_reachable
from heartread.federation.scaffold import CONTROL, drift_corrected
from heartread.federation.simulation import in_process, sites_of
from heartread.federation.site import as_arrays
from heartread.federation.site_data import SiteData
from heartread.federation.study import Reply, Request, StudyConfig
from heartread.formats.channels import Hints
from heartread.scoring.classification import calibration_error
from heartread.training.diagnosis.examples import ClassificationLoss
from heartread.training.diagnosis.publishing import predict
from heartread.training.export import load_weights

PLUGIN = Path(__file__).with_name("own_network.py")
STUDY = StudyConfig(
    classes=("statement/NORM", "statement/INVT"),
    architecture="cnn",
    network={"classes": 2, "crop": 250, "width": 16},
    rounds=3,
    local_steps=3,
    local_epochs=3,
)


def labelled(rows):
    examples = (
        LabelledEcg(Path(str(at)), str(p), frozenset(x), "train") for at, (p, x) in enumerate(rows)
    )
    return Labelled(None, tuple("abc"), False, tuple(examples))


@given(
    st.lists(st.tuples(st.integers(0, 40), st.sets(st.sampled_from("abc"))), min_size=1),
    st.integers(2, 9),
)
def test_every_partition_keeps_a_patient_at_one_site(rows, n_sites):
    data, groups = labelled(rows), [f"group-{at % 12}" for at in range(len(rows))]
    for homes in (
        partitions.dirichlet(data, n_sites, 0.3, 0),
        partitions.natural(data, groups, n_sites),
    ):
        assert len({*zip(data.patients, homes, strict=True)}) == len({*data.patients})
        assert len({*homes}) <= n_sites


def test_a_smaller_alpha_makes_sites_more_unlike():
    data = labelled((patient, "abc"[patient % 3]) for patient in range(6000))

    def spread(alpha):
        homes = partitions.dirichlet(data, 10, alpha, 0)
        return np.std([data.targets[homes == name].mean(axis=0) for name in {*homes}])

    assert spread(0.3) > 0.2 > 0.05 > spread(1000)


def test_fedavg_weighs_by_examples_and_by_who_records_a_class():
    def reply(value, examples, recorded):
        arrays = {"body": np.full(2, value), "head.weight": np.full((3, 2), value)}
        return Reply(arrays | {"recorded": np.array(recorded)}, {"examples": examples})

    start = {"body": np.ones(2), "head.weight": np.ones((3, 2))}
    found = average(
        start, {"a": reply(2.0, 30, [1, 1, 0]), "b": reply(6.0, 10, [1, 0, 0])}, {"head.weight"}
    )
    assert found["body"].tolist() == [3, 3]
    assert found["head.weight"].tolist() == [[3, 3], [2, 2], [1, 1]]
    easy, hard = reply(2.0, 30, [1, 1, 1]), reply(6.0, 10, [1, 1, 1])
    easy.numbers["loss"], hard.numbers["loss"] = 0.1, 0.3
    assert average(start, {"a": easy, "b": hard}, by_loss=True)["body"].tolist() == [4, 4]


def test_summed_counts_calibrate_as_pooled_scores_would():
    rng = np.random.default_rng(0)
    odds = rng.normal(-1, 2, (6000, 2))
    truth, logits = rng.random(odds.shape) < expit(odds), odds / 2 + 1
    counts = sum(histograms.count(logits[at::3], truth[at::3], False) for at in range(3))
    (calibration,) = histograms.calibration_from(counts[None], STUDY).values()
    assert calibration_error(truth, calibrated(logits, calibration, False)).max() < 0.02


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    return write_site(tmp_path_factory.mktemp("hospital"), 0, n_patients=60)


@pytest.fixture(scope="module")
def corpus(hospital):
    return SiteData(hospital, hospital / "labels.csv", Hints()).read(STUDY, lambda *_: None, print)[
        0
    ]


def three_sites(study, corpus, folder):
    return sites_of(study, corpus, np.array(list("abc"))[np.arange(60) % 3], folder)


def same(first, second):
    return all(
        np.array_equal(values, as_arrays(second)[name]) for name, values in as_arrays(first).items()
    )


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda r: r.arrays["head.bias"].fill(np.nan), "head.bias holds NaN"),
        (lambda r: r.arrays.update({"head.bias": np.zeros(3, np.float32)}), "head.bias is (3,)"),
        (lambda r: r.arrays.pop("norm.weight"), "other arrays"),
        (lambda r: r.numbers.update(examples=np.nan), "number of examples"),
        (lambda r: r.numbers.update(loss=np.inf), "its numbers hold"),
    ],
)
def test_a_bad_update_is_rejected_and_named(corpus, tmp_path, spoil, reason):
    sites, said = three_sites(STUDY, corpus, tmp_path), []

    def exchange(request):
        replies = in_process(sites)(request)
        spoil(replies["b"])
        return replies

    network = Coordinator(STUDY, exchange, tmp_path / "spoilt", say=said.append).train()
    assert said[0].startswith("train 1: b: update rejected:")
    assert reason in said[0]
    assert same(network, Coordinator(STUDY, in_process(sites[::2]), tmp_path / "two").train())
    with pytest.raises(InputError, match="under 3 sites"):
        Coordinator(STUDY, exchange, tmp_path / "strict", fewest_sites=3).train()


def test_a_resumed_federation_ends_with_the_same_weights(corpus, tmp_path):
    settings = {"pretraining_rounds": 1, "proximal": 0.01, "mixup": True}
    study = STUDY.model_copy(update=settings | {"scaffold": True, "averaged_rounds": 2})
    exchange = in_process(three_sites(study, corpus, tmp_path))

    def interrupted(request):
        replies = exchange(request)
        if request.round == 3:
            raise KeyboardInterrupt
        return replies

    with pytest.raises(KeyboardInterrupt):
        Coordinator(study, interrupted, tmp_path / "resumed").train()
    asked = []
    resumed = Coordinator(
        study, lambda r: asked.append(r.round) or exchange(r), tmp_path / "resumed"
    )
    assert same(resumed.train(), Coordinator(study, exchange, tmp_path / "whole").train())
    assert (asked, len(resumed.history)) == ([3], 4)


def test_the_model_is_the_mean_of_the_last_rounds(corpus, tmp_path):
    def trained(study, folder):
        rounds, exchange = [], in_process(three_sites(study, corpus, folder)[:1])
        Coordinator(
            study, exchange, folder, observe=lambda _, n: rounds.append(as_arrays(n)) or {}
        ).train()
        return rounds

    plain = trained(STUDY, tmp_path / "plain")
    averaged = trained(STUDY.model_copy(update={"averaged_rounds": 2}), tmp_path / "averaged")
    for name, values in averaged[-1].items():
        np.testing.assert_allclose(values, (plain[1][name] + plain[2][name]) / 2, atol=1e-6)


def test_scaffold_swaps_a_sites_mean_gradient_for_the_federations(tmp_path):
    network = torch.nn.Linear(1, 1, bias=False)
    shared = {CONTROL + "weight": np.full((1, 1), 10, np.float32)}

    def corrected(number, gradients):
        found, request = [], Request("train", number, shared)
        with drift_corrected(network, request, len(gradients), tmp_path) as control:
            for gradient in gradients:
                network.zero_grad()
                (gradient * network.weight).sum().backward()
                found.append(network.weight.grad.item())
        return found, control[CONTROL + "weight"].item()

    assert corrected(1, [1, 3]) == ([1, 3], 2)
    assert corrected(2, [3, 5]) == corrected(2, [3, 5]) == ([11, 13], 4)
    assert corrected(4, [3, 5]) == ([3, 5], 4)  # after a missed round


def test_a_site_learns_nothing_about_labels_that_it_does_not_record(corpus, tmp_path):
    site = replace(three_sites(STUDY, corpus, tmp_path)[0], recorded=np.array([True, False]))
    start = as_arrays(STUDY.new_classifier())
    moved = site.answer(Request("train", 1, start)).arrays["head.bias"] != start["head.bias"]
    counts = site.answer(Request("calibrate", 0, start)).arrays["counts"]
    assert (moved.tolist(), counts.any(axis=(0, 2, 3)).tolist()) == ([True, False], [True, False])


@pytest.mark.parametrize("architecture", ["cnn-transformer", "median-beat"])
def test_gradients_by_example_are_each_examples_own(architecture):
    torch.manual_seed(0)
    settings = {"architecture": architecture, "network": {"classes": 2}}
    network = STUDY.model_copy(update=settings).new_classifier().eval()
    batch = {name: tensor for name, (tensor, _) in network.example_inputs().items()} | {
        "target": torch.eye(2)
    }
    objective = ClassificationLoss(False, np.ones(2), full_precision=True)
    by_example(objective)(network, batch)
    objective(network, {name: tensor[1:] for name, tensor in batch.items()}).backward()
    found, expected = (
        torch.cat([g.flatten() for g in parts])
        for parts in zip(*((p.grad_sample[1], p.grad) for p in network.parameters()), strict=True)
    )
    assert (found - expected).norm() < 1e-3 * expected.norm()


def test_a_site_gets_the_buffers_and_its_probe_gives_the_networks_logits(corpus, tmp_path):
    network = {"classes": 2, "members": 2, "shape_width": 8, "rhythm_width": 8}
    settings = {"architecture": "median-beat", "network": network | {"measurement_width": 8}}
    study = STUDY.model_copy(update=settings)
    shared = study.new_classifier()
    shared.measurements.means += 0.5
    local = three_sites(study, corpus, tmp_path)[0].network_with(as_arrays(shared))
    parts = {name: tensor.numpy() for name, (tensor, _) in local.example_inputs().items()}
    two = replace(corpus, arrays=parts, rows=np.arange(2))
    found = LinearProbe(local).member_logits({"features": torch.tensor(features_of(local, two))})
    np.testing.assert_allclose(found[0].detach(), predict(shared, parts, two.rows), atol=1e-4)


def test_a_network_that_is_no_sum_of_its_heads_cannot_be_frozen():
    network = STUDY.new_classifier()
    network.register_forward_hook(lambda _, __, outputs: (outputs[0].exp(),))
    with pytest.raises(InputError, match="weighted sum"):
        LinearProbe(network)


def test_a_private_step_clips_each_patient_and_adds_noise_that_no_seed_replays(tmp_path):
    budget = Budget(8, 1e-5, np.arange(2), 1, tmp_path / "ledger")

    def summed_gradient():
        torch.manual_seed(0)
        weights = torch.nn.Parameter(torch.zeros(20_000))
        weights.grad_sample = torch.zeros(2, 20_000)
        weights.grad_sample[:, 0] = 1e6
        budget.optimiser(torch.optim.SGD([weights], 1.0), clip=3).step()
        return -2 * weights.detach().numpy()

    first, second = summed_gradient(), summed_gradient()
    assert abs(first[0]) < 6 + 7 * 3 * budget.noise
    assert kstest(first[1:] / (3 * budget.noise), "norm").pvalue > 1e-9
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


def test_a_budget_out_of_reach_is_refused_at_once(cli, hospital, tmp_path):
    options = ["--records", hospital, "--classes", "NORM", "--out", tmp_path / "out"]
    for epsilon, cause in ((0.01, "Give at least 0.11"), ("inf", "protects nobody")):
        code, printed = cli("federate", "simulate", *options, "--epsilon", epsilon)
        assert (code, cause in printed) == (1, True)
    assert not (tmp_path / "out").exists()
    check_reachable(0.11)
    assert Budget(0.11, 1e-5, np.arange(9), 1000, tmp_path / "ledger").spend(1000) <= 0.11
    with pytest.raises(InputError, match="larger --epsilon"):  # as a stored kit could ask
        Budget(0.01, 1e-5, np.arange(9), 40, tmp_path / "ledger").spend(1)


def test_a_patient_with_many_ecgs_counts_once(tmp_path):
    patients = np.array(["many"] * 500 + list(map(str, range(1023))))
    budget = Budget(8, 1e-5, patients, 10, tmp_path / "ledger")
    draws = [budget.sampler(lambda rows, _: patients[rows])(None) for _ in range(200)]
    assert all(len({*drawn}) == len(drawn) for drawn in draws)
    assert np.mean(["many" in drawn for drawn in draws]) == pytest.approx(0.25, abs=0.2)


def test_privacy_noise_is_secret_and_the_budget_is_kept(corpus, tmp_path):
    study = STUDY.model_copy(update={"epsilon": 3.0})
    request = Request("train", 1, as_arrays(study.new_classifier()))
    replies = [three_sites(study, corpus, tmp_path)[0].answer(request) for _ in range(study.rounds)]
    assert not np.array_equal(*(reply.arrays["head.weight"] for reply in replies[:2]))
    assert replies[0].numbers.keys() == {"examples", "epsilon"}
    assert replies[0].numbers["epsilon"] < 2.9 < replies[-1].numbers["epsilon"] <= 3
    site = three_sites(study, corpus, tmp_path)[0]
    with pytest.raises(InputError, match="budget"):
        site.answer(request)
    first, again = (site.answer(replace(request, kind="calibrate")).arrays["counts"] for _ in "12")
    assert first.min() < 0
    np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize("option", [["--mixup"], ["--pretraining-rounds", 2], ["--scaffold"]])
def test_what_couples_patients_is_refused_with_privacy(cli, hospital, tmp_path, option):
    options = ["--classes", "NORM", "--epsilon", 8, *option, "--out", tmp_path / "out"]
    for command in (
        ["simulate", "--records", hospital],
        ["init", "--host", "localhost", "--sites", "a,b"],
    ):
        code, printed = cli("federate", *command, *options)
        assert (code, "voids differential privacy" in printed) == (1, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_simulate_divides_a_folder_and_gives_ordinary_models(cli, hospital, tmp_path):
    options = ["--records", hospital, "--labels", hospital / "labels.csv", "--classes", "NORM,INVT"]
    options += [
        "--one-class",
        "--sites",
        2,
        "--alpha",
        5,
        "--rounds",
        4,
        "--local-steps",
        4,
        "--local-epochs",
        3,
    ]
    code, printed = cli("federate", "simulate", *options, "--out", tmp_path)
    assert code == 0, printed
    assert Model(tmp_path).card.scores["validation_macro_auc"] > 0.99
    assert len([Model(folder) for folder in tmp_path.glob("sites/*/personalised")]) == 2
    assert (
        cli("analyze", hospital / "jane59.hea", "--model", tmp_path, "--out", tmp_path / "out")[0]
        == 0
    )
    diagnoses = json.loads((tmp_path / "out" / "jane59.json").read_text())["diagnoses"]
    assert [d["present"] for d in diagnoses] == [False, True]


def test_kits_keep_each_key_to_its_owner(cli, tmp_path):
    options = ["--host", "localhost", "--classes", "superclass", "--out", tmp_path]
    assert cli("federate", "init", *options, "--sites", "a,../b")[0] == 1
    assert cli("federate", "init", *options, "--sites", "a,b")[0] == 0
    secrets = [path for path in tmp_path.glob("*/*") if "PRIVATE" in path.read_text()]
    assert (
        len({path.read_text() for path in secrets})
        == len({path.parent for path in secrets})
        == len(secrets)
        == 3
    )
    assert {path.stat().st_mode & 0o077 for path in secrets} == {0}
    assert "never replaced" in cli("federate", "init", *options, "--sites", "a,b")[1]
    assert (
        "is the kit of a"
        in cli("federate", "coordinate", tmp_path / "a", "--out", tmp_path / "m")[1]
    )


@pytest.mark.slow
def test_a_users_network_is_pretrained_without_labels_then_frozen_and_private(
    cli, hospital, tmp_path
):
    common = ["federate", "simulate", "--records", hospital, "--sites", 2, "--plugin", PLUGIN]
    options = ["--network", "patches", "--rounds", 0, "--pretraining-rounds", 2, "--local-steps", 2]
    code, printed = cli(*common, *options, "--out", tmp_path / "encoder")
    assert code == 0, printed
    encoder = Model(tmp_path / "encoder")
    assert (encoder.card.task, encoder.card.has_private_data) == ("encoder", True)
    sites = json.loads((encoder.folder / "rounds.json").read_text())["pretrain 2"]["sites"]
    assert sum(site["examples"] for site in sites.values()) == 60

    options = ["--labels", hospital / "labels.csv", "--classes", "NORM,INVT", "--alpha", 5]
    options += ["--out", tmp_path / "private"]
    assert "needs trained layers" in cli(*common, *options, "--network", "cnn", "--freeze")[1]
    code, printed = cli(*common, *options, "--model", encoder.folder, "--epsilon", 500)
    assert code == 0, printed
    model = Model(tmp_path / "private")
    assert (model.card.architecture, model.card.training["freeze"]) == ("patches", True)
    assert model.card.training["epsilon_spent"] == pytest.approx(500, abs=0.02)
    assert model.card.scores["validation_macro_auc"] > 0.9
    before, after = load_weights(encoder), load_weights(model)
    changed = {name for name in after if not torch.equal(before[name], after[name])}
    assert changed == {"head.weight", "head.bias"}


def test_privacy_is_refused_for_patients_who_trained_the_starting_model(cli, small_root, tmp_path):
    options = ["--records", small_root / "ptbxl", "--classes", "superclass", "--out", tmp_path]
    code, printed = cli("federate", "simulate", *options, "--freeze", "--epsilon", 8)
    assert (code, "cannot undo" in printed) == (1, True)


def test_a_federation_that_release_0_3_0_began_goes_on(tmp_path):
    """Its kits without their keys, a site's ledger, and the coordinator's first round of three."""
    zipfile.ZipFile(Path(__file__).parent / "stored/federation-0.3.0.zip").extractall(tmp_path)
    kit, asked = read_kit(tmp_path / "coordinator", for_coordinator=True), []
    stored = json.loads((tmp_path / "oslo/kit.json").read_text())["study"]
    assert json.loads(kit.study.identity) == stored
    assert read_kit(tmp_path / "oslo", for_coordinator=False).study == kit.study
    assert not kit.study.freeze

    def exchange(request):
        asked.append(request.round)
        return {"oslo": Reply(request.arrays | {"recorded": np.ones(1, "f4")}, {"examples": 9})}

    Coordinator(kit.study, exchange, tmp_path / "model", str(kit.enrolled)).train()
    assert asked == [2, 3]
    budget = Budget(kit.study.epsilon, 1e-5, np.arange(9), 3, tmp_path / "oslo/privacy.json")
    assert budget.spend(2) == pytest.approx(8, abs=0.02)
    with pytest.raises(InputError, match="is spent"):
        budget.spend(1)


def test_only_the_adapter_imports_flower():
    files = Path(heartread.__file__).parent.rglob("*.py")
    users = [f for f in files if re.search(r"(from|import) flwr", f.read_text("utf-8"))]
    assert {file.parent.name for file in users} == {"flower"}
