import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from synthetic import make_ecg, write_wfdb
from twelve_lead import make_twelve, write_twelve

N_RECORDS = 24


def read_table(out):
    return pd.read_csv(out / "cohort.csv", index_col="name")


def stamps(out):
    return {path.name: path.stat().st_mtime_ns for path in out.glob("*.json")}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    for number in range(N_RECORDS):
        write_wfdb(folder, f"r{number:02}", make_ecg(600, bpm=60 + number))
    return folder


def start(folder, out, *options):
    command = ["-m", "heartread", "analyze", folder, "--out", out, "--no-html", *options]
    process = subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.PIPE, text=True
    )
    ledger = out / ".heartread-done.jsonl"
    wait_until(lambda: ledger.exists() and ledger.read_text().count("\n") > 3)
    return process


def assert_complete(out):
    rates = read_table(out)["mean_heart_rate_bpm"]
    assert rates.round().tolist() == list(range(60, 60 + N_RECORDS))
    for name, rate in rates.items():
        summary = json.loads((out / f"{name}.json").read_text())["summary"]
        assert summary["mean_heart_rate_bpm"] == pytest.approx(rate, abs=1e-3)


def test_one_table_lists_namesakes_diagnoses_and_bad_files(cli, tmp_path):
    folder, out = tmp_path / "Jane Roe", tmp_path / "out"
    write_wfdb(folder / "east", "a", make_ecg(200, bpm=60))
    write_wfdb(folder / "west", "a", make_ecg(200, bpm=90))
    write_twelve(folder, "resting", make_twelve())
    (folder / "=cmd().edf").write_text("not an EDF file")
    code, printed = cli("analyze", folder, "--out", out, "--no-html", "--jobs", 2)
    table = read_table(out)
    assert (code, "3 ok" in printed, "1 failed" in printed) == (1, True, True)
    assert table["mean_heart_rate_bpm"][["east/a", "west/a"]].round().tolist() == [60, 90]
    assert table.loc["resting", "superclass/NORM"] > 0.5
    assert table.loc["'=cmd()", "error"].startswith("'=cmd().edf: cannot be read")
    assert not list(out.rglob("*.html"))
    assert all(b"Jane" not in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_only_what_changed_is_done_again(cli, tmp_path):
    ecg = make_ecg(30)
    for name in "abc":
        write_wfdb(tmp_path, name, replace(ecg, samples=ecg.samples[:5000]))

    def redone(*options):
        before = stamps(tmp_path)
        assert cli("analyze", tmp_path, "--out", tmp_path, "--jobs", 1, *options)[0] == 0
        assert read_table(tmp_path).index.tolist() == list("abc")
        return "".join(sorted(n[0] for n, at in stamps(tmp_path).items() if before.get(n) != at))

    assert (redone(), redone()) == ("abc", "")
    write_wfdb(tmp_path, "b", ecg)
    (tmp_path / "c.html").unlink()
    assert redone() == "bc"
    assert read_table(tmp_path)["duration_s"].tolist() == [20, 30, 20]
    assert redone("--no-resume") == redone("--leads", "II") == "abc"


def test_a_users_own_table_is_kept(cli, folder, tmp_path):
    (tmp_path / "cohort.csv").write_text("patient,age\n")
    code, printed = cli("analyze", folder, "--out", tmp_path)
    assert (code, "did not write" in printed, stamps(tmp_path)) == (1, True, {})


@pytest.mark.slow
def test_a_killed_run_leaves_no_worker_and_continues(cli, folder, tmp_path):
    process = start(folder, tmp_path, "--jobs", 2)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()
    wait_until(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers))
    before = stamps(tmp_path)
    assert len(before) < N_RECORDS
    code, printed = cli("analyze", folder, "--out", tmp_path, "--jobs", 1, "--no-html")
    assert (code, "were up to date" in printed) == (0, True)
    assert len(before.items() & stamps(tmp_path).items()) >= 3
    assert_complete(tmp_path)


@pytest.mark.slow
def test_a_dead_worker_costs_no_recording(folder, tmp_path):
    process = start(folder, tmp_path, "--jobs", 2)
    children = psutil.Process(process.pid).children()
    next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
    assert process.communicate()[0].startswith(f"{N_RECORDS} ok.")
    assert_complete(tmp_path)


@pytest.mark.slow
def test_a_dask_cluster_does_the_same_and_outlives_a_killed_worker(folder, tmp_path):
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        victim = cluster.workers[0].pid
        process = start(folder, tmp_path, "--scheduler", cluster.scheduler_address)
        assert len(stamps(tmp_path)) < N_RECORDS
        os.kill(victim, signal.SIGKILL)
        assert process.communicate()[0].startswith(f"{N_RECORDS} ok.")
    assert_complete(tmp_path)
