"""`heartread data`, against a server on loopback."""

import hashlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from heartread.datasets import download
from heartread.datasets.catalog import DATABASES
from heartread.datasets.challenge2017 import read_labels

MITDB_FILES = {"100.hea": b"header", "100.dat": b"signal", "100.atr": b"beats"}
MITDB_SIGNAL = "/mitdb/1.0.0/100.dat"


class MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        mirror.request_counts[self.path] += 1
        fault = mirror.faults[self.path].pop(0) if mirror.faults.get(self.path) else None
        if fault == "disconnect":
            return
        if isinstance(fault, int) or self.path not in mirror.files:
            self.send_error(fault or 404)
            return
        content = b"corrupt" if fault == "corrupt" else mirror.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:2] if fault == "truncate" else content)

    def log_message(self, *_):
        pass


class Mirror(ThreadingHTTPServer):
    """Serves `files` by URL path. `faults` lists the failures that precede a path's success."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MirrorHandler)
        self.files, self.faults, self.request_counts = {}, {}, Counter()

    def publish_files(self, name, files, list_path="SHA256SUMS.txt", line_format="{} {}\n"):
        """The paths of `files` are relative to the directory of `list_path`."""
        directory, list_name = f"/{DATABASES[name].location}/{list_path}".rsplit("/", 1)
        lines = [line_format.format(hashlib.sha256(files[p]).hexdigest(), p) for p in files]
        for path, content in {**files, list_name: "".join(lines).encode()}.items():
            self.files[f"{directory}/{path}"] = content


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_INITIAL_BACKOFF_S", 0)
    with Mirror() as server:
        server.publish_files("mitdb", MITDB_FILES | {"notes/index.htm": b"not required"})
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run_download(cli, mirror, tmp_path):
    url = f"http://127.0.0.1:{mirror.server_port}"
    return lambda *names: cli("data", *names, "--out", tmp_path, "--mirror", url)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_list_gives_licences(cli):
    code, output = cli("data")
    assert code == 0
    assert any("ptbxl" in line and "CC BY 4.0" in line for line in output.splitlines())


def test_unknown_name_lists_valid_names(cli):
    code, output = cli("data", "mitbih")
    assert (code, "Choose from mitdb" in output) == (1, True)


def test_download_fetches_required_files_and_resumes(run_download, mirror, tmp_path):
    assert run_download("mitdb")[0] == 0
    (tmp_path / "mitdb" / "100.atr").unlink()
    assert run_download("mitdb")[0] == 0
    assert read_files(tmp_path / "mitdb") == MITDB_FILES
    assert mirror.request_counts[MITDB_SIGNAL] == 1


@pytest.mark.parametrize("path", [MITDB_SIGNAL, "/mitdb/1.0.0/SHA256SUMS.txt"])
@pytest.mark.parametrize("fault", [429, 500, 502, 503, "disconnect", "truncate"])
def test_transient_failure_is_retried(run_download, mirror, tmp_path, path, fault):
    mirror.faults[path] = [fault] * 4
    assert run_download("mitdb")[0] == 0
    assert read_files(tmp_path / "mitdb") == MITDB_FILES
    assert mirror.request_counts[path] == 5


@pytest.mark.parametrize(
    ("fault", "message", "request_count"),
    [("corrupt", "checksum", 5), (502, "HTTP 502", 5), (404, "HTTP 404", 1)],
)
def test_persistent_failure_loses_only_that_file(
    run_download, mirror, tmp_path, fault, message, request_count
):
    mirror.faults[MITDB_SIGNAL] = [fault] * 100
    code, output = run_download("mitdb")
    assert code == 1
    assert "1 of 3 files failed" in output and message in output
    assert read_files(tmp_path / "mitdb").keys() == {"100.hea", "100.atr"}
    assert mirror.request_counts[MITDB_SIGNAL] == request_count


def test_download_stops_after_repeated_failures(run_download, mirror):
    files = {f"{number}.dat": b"signal" for number in range(500)}
    mirror.publish_files("mitdb", files)
    mirror.faults = {f"/mitdb/1.0.0/{path}": [404] for path in files}
    code, output = run_download("mitdb")
    assert (code, "of 500 files failed" in output) == (1, True)
    assert mirror.request_counts.total() < 100


def test_other_databases_continue_after_failure(run_download, tmp_path):
    code, output = run_download("svdb", "mitdb", "challenge2017")
    assert code == 1
    assert "svdb/1.0.0/SHA256SUMS.txt (HTTP 404)" in output
    assert "incomplete downloads: svdb, challenge2017." in output
    assert read_files(tmp_path / "mitdb") == MITDB_FILES


@pytest.mark.parametrize(
    ("name", "directory", "paths"),
    [
        ("challenge2017", "training", ["A00/A00001.hea", "A00/A00001.mat", "REFERENCE-v3.csv"]),
        ("challenge2015", "training", ["a103l.hea", "a103l.mat"]),
        ("challenge2014", "set-p2", ["1003.hea", "1003.dat", "1003.atr"]),
        ("challenge2011", "set-a", ["1002603.hea", "RECORDS-acceptable", "RECORDS-unacceptable"]),
    ],
)
@pytest.mark.parametrize("line_format", ["{}  {}\n", "{} *./{}\r\n"])
@pytest.mark.parametrize("has_root_list", [False, True])
def test_challenge_checksum_list_is_found_in_either_directory(
    run_download, mirror, tmp_path, name, directory, paths, line_format, has_root_list
):
    prefix = f"{directory}/" if has_root_list else ""
    list_path = "SHA256SUMS.txt" if has_root_list else f"{directory}/SHA256SUMS"
    files = {prefix + path: path.encode() for path in [*paths, "MD5SUMS"]}
    mirror.publish_files(name, files, list_path, line_format)
    code, output = run_download(name)
    assert code == 0, output
    assert read_files(tmp_path / name) == {path.split("/")[-1]: path.encode() for path in paths}


def test_label_file_missing_from_checksum_list_is_downloaded(run_download, mirror, tmp_path):
    mirror.publish_files("challenge2017", {"A00/A00001.hea": b"header"}, "training/SHA256SUMS")
    mirror.files["/challenge-2017/1.0.0/training/REFERENCE-v3.csv"] = b"A00/A00001,N\n"
    assert run_download("challenge2017")[0] == 0
    directory = tmp_path / "challenge2017"
    assert read_labels(directory) == {directory / "A00001.hea": "N"}


def test_edited_file_is_kept(run_download, tmp_path):
    run_download("mitdb")
    (tmp_path / "mitdb" / "100.atr").write_bytes(b"corrected")
    code, output = run_download("mitdb")
    assert (code, "differs from the published file" in output) == (1, True)
    assert read_files(tmp_path / "mitdb")["100.atr"] == b"corrected"


def test_path_outside_output_directory_is_rejected(run_download, mirror, tmp_path):
    mirror.publish_files("mitdb", {"..\\100.hea": b"header"})
    code, output = run_download("mitdb")
    assert (code, "no file list" in output) == (1, True)
    assert not any(tmp_path.iterdir())
