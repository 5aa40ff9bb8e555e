"""A real coordinator and real sites, as processes on loopback."""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
import time
from contextlib import nullcontext
from unittest.mock import Mock

import httpx
import numpy as np
import pytest
import torch
from flwr.common.constant import SUPERLINK_NODE_ID
from flwr.supercore.run import RunNotRunningException
from twelve_lead import make_twelve, recording, write_site

from heartread import Model, analyze, read
from heartread.federation.deployment import node
from heartread.federation.deployment.flower import messages, supernode
from heartread.federation.deployment.kits import read_kit
from heartread.federation.study import Request
from heartread.training.export import load_weights

SITES = ("lima", "oslo", "pune")
STUDY = ("--classes", "NORM,INVT", "--network", "cnn", "--local-steps", 4, "--local-epochs", 2)
# The coordinator, keeping a copy of every byte that reaches it.
TAPPED = """
import sys, heartread.cli, heartread.federation.deployment.server as server
gate, tap = server.fleet_only, open(sys.argv.pop(1), "ab", buffering=0)
def tapped(app):
    async def call(scope, receive, send):
        async def copied():
            tap.write((event := await receive()).get("body", b""))
            return event
        tap.write(repr(scope.get("headers")).encode())
        await gate(app)(scope, copied, send)
    return call
server.fleet_only = tapped
heartread.cli.main()
"""


class Deployment:
    def __init__(self, cli, folder, data, *options, sites=SITES):
        self.folder, self.data, self.processes = folder, data, []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = ["--host", "127.0.0.1", "--port", self.port, "--sites", ",".join(sites)]
        code, printed = cli(
            "federate", "init", *self.address, *STUDY, *options, "--out", folder / "kits"
        )
        assert code == 0, printed

    def start(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                stdout=log,
                stderr=log,
                env=os.environ | {"OMP_NUM_THREADS": "1", "HOME": str(self.folder / "home")},
                start_new_session=True,
            )
        self.processes.append(process)
        return process

    def coordinator(self, *options):
        command = ["federate", "coordinate", self.folder / "kits" / "coordinator", *options]
        tap = self.folder / "wire"
        return self.start(
            "coordinator", "-c", TAPPED, tap, *command, "--out", self.folder / "model"
        )

    def site(self, name, kit=None):
        records = self.data / (name if name in SITES else SITES[0])
        options = [
            "--records",
            records,
            "--labels",
            records / "labels.csv",
            "--out",
            self.folder / name,
        ]
        return self.start(
            name,
            "-m",
            "heartread",
            "federate",
            "site",
            kit or self.folder / "kits" / name,
            *options,
        )

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_for(self, name, text):
        deadline = time.monotonic() + 90
        while text not in self.log(name):
            assert time.monotonic() < deadline, self.log(name)
            time.sleep(0.05)

    def finish(self, *processes):
        assert [p.wait(180) for p in processes] == [0] * len(processes), self.log("coordinator")
        for process in self.processes:  # nothing lives on in any of their process groups
            process.wait(10)
            with pytest.raises(ProcessLookupError):
                os.killpg(process.pid, 0)
        for log in self.folder.glob("*.log"):
            assert not re.search("Warning|nanobind", log.read_text()), log.read_text()
        assert not (self.folder / "home" / ".flwr").exists()
        return json.loads((self.folder / "model" / "rounds.json").read_text())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospitals")
    for number, name in enumerate(SITES):
        write_site(folder / name, number, n_patients=30)  # two give enough cases for a threshold
    return folder


@pytest.fixture
def deploy(cli, tmp_path, data):
    made = []

    def make(*options, **named):
        made.append(Deployment(cli, tmp_path, data, *options, **named))
        return made[0]

    yield make
    for process in made[0].processes:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_deployment_is_closed_to_others_and_gives_the_simulations_model(
    cli, deploy, data, tmp_path
):
    study = ("--rounds", 3, "--pretraining-rounds", 1, "--scaffold", "--averaged-rounds", 2)
    sites = SITES[:2]
    federation = deploy(*study, sites=sites)
    assert cli("federate", "init", *federation.address, *STUDY, "--out", tmp_path / "other")[0] == 0
    stranger = tmp_path / "other" / "lima"
    (stranger / "authority.pem").write_bytes((tmp_path / "kits/lima/authority.pem").read_bytes())
    coordinator, refused = federation.coordinator(), federation.site("stranger", stranger)
    assert refused.wait(60) != 0
    assert "refused" in federation.log("stranger")

    trust = ssl.create_default_context(cafile=tmp_path / "kits/lima/authority.pem")
    with httpx.Client(
        base_url=f"https://127.0.0.1:{federation.port}", verify=trust, trust_env=False
    ) as client:
        for path in (
            "control/start-run",
            "control/register-node",
            "control/list-runs",
            "runtime/pull-object",
        ):
            assert client.post(f"/v1/{path}").status_code == 404
        for path in ("pull-messages", "pull-object", "get-run", "register-node"):
            headers = {"content-type": "application/protobuf"}
            assert client.post(f"/v1/fleet/{path}", headers=headers).status_code == 401
        with pytest.raises(httpx.TransportError):
            client.post(f"http://127.0.0.1:{federation.port}/v1/fleet/pull-messages")

    history = federation.finish(coordinator, *map(federation.site, sites))
    assert [tuple(entry["sites"]) for entry in history.values()] == [sites] * 5

    folders = [
        part for n in sites for part in ("--records", data / n, "--labels", data / n / "labels.csv")
    ]
    command = ["-m", "heartread", "federate", "simulate", *folders, *STUDY, *study]
    assert federation.start("simulation", *command, "--out", tmp_path / "simulated").wait(180) == 0
    model, simulated = Model(tmp_path / "model"), Model(tmp_path / "simulated")
    torch.testing.assert_close(load_weights(model), load_weights(simulated))
    assert (
        model.card.calibration
        == simulated.card.calibration
        == Model(tmp_path / "oslo/shared").card.calibration
    )
    found = analyze(recording(make_twelve(t_height=-0.6, seed=999)), model).resting.diagnoses
    assert [d.code for d in found if d.present] == ["INVT"]
    assert Model(tmp_path / "oslo" / "personalised").card.labels == model.card.labels

    wire = (tmp_path / "wire").read_bytes()
    sent = [
        json.loads(line)
        for n in sites
        for line in (tmp_path / n / "sent.jsonl").read_text().splitlines()
    ]
    assert sum(entry["bytes"] for entry in sent) == sum(
        e["bytes_from_sites"] for e in history.values()
    )
    assert sum(entry["bytes"] for entry in sent) == pytest.approx(len(wire), rel=0.2)
    assert b"jane" not in wire
    assert str(data).encode() not in wire
    for header in (data / "oslo").glob("*.hea"):
        samples = read(header).read()[60:70]
        for form in (samples[:, 1], samples[0], np.round(samples * 1000)[0]):
            assert not any(form.astype(kind).tobytes() in wire for kind in ("f2", "f4", "f8"))
        assert header.with_suffix(".dat").read_bytes()[1200:1240] not in wire


@pytest.mark.slow
def test_killed_and_stalled_sites_and_a_killed_coordinator_are_survived(deploy, tmp_path):
    federation = deploy("--rounds", 12)
    coordinator = federation.coordinator("--patience", 8)
    lima, oslo, pune = map(federation.site, SITES)
    federation.wait_for("coordinator", "train 1: 3 of 3")
    lima.kill()
    federation.wait_for("coordinator", "lima: not connected")
    oslo.send_signal(signal.SIGSTOP)  # this also holds the rounds up until lima is back
    lima = federation.site("lima")
    federation.wait_for("coordinator", "oslo: no reply within 8 s")
    coordinator.kill()
    coordinator.wait()
    oslo.send_signal(signal.SIGCONT)
    before = federation.log("coordinator")
    history = federation.finish(federation.coordinator("--patience", 60), lima, oslo, pune)

    assert "train 1:" not in federation.log("coordinator").removeprefix(before)
    assert [f"train {number}" for number in range(1, 13)] == list(history)[:-1]
    assert ("oslo", "pune") in [tuple(entry["sites"]) for entry in history.values()]
    assert tuple(history["train 12"]["sites"]) == SITES
    assert Model(tmp_path / "model").card.scores["validation_macro_auc"] > 0.95


def test_a_site_outlives_a_broken_connection_and_a_request_of_a_stopped_run(
    monkeypatch, deploy, tmp_path
):
    deploy()
    asked = iter([httpx.ReadError("[SSL] record layer failure"), "stale", "finish"])

    def receive():
        if isinstance(event := next(asked), Exception):
            raise event
        return Mock(metadata=Mock(src_node_id=SUPERLINK_NODE_ID)), Mock(object_id=event)

    def inflate(tree, *_, **__):
        if tree.object_id == "stale":
            raise RunNotRunningException
        return Mock(content=messages.from_request(Request("finish", 0, {}, "")))

    connection = (1, receive, None, None, None, Mock(), Mock(), Mock())
    monkeypatch.setattr(supernode, "http_request_response", lambda *_: nullcontext(connection))
    monkeypatch.setattr(supernode, "pull_and_inflate_object_from_tree", inflate)
    monkeypatch.setattr(node, "_await_coordinator", Mock())
    monkeypatch.setattr(supernode.Connection, "_reply", Mock())
    kit, said = tmp_path / "kits" / "lima", []
    settings = read_kit(kit, for_coordinator=False)
    last = node.take_part(kit, settings, Mock(), tmp_path / "log", said.append)
    assert last.kind == "finish"
    assert "moved on" in said[-2]
