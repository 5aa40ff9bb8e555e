"""The README's install command, which resolves the latest libraries instead of the pinned ones."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from synthetic import make_ecg, write_wfdb

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    build = ["-m", "hatchling", "build", "--target", "wheel", "--directory", directory]
    subprocess.run([sys.executable, *build], cwd=ROOT, check=True)
    (path,) = directory.glob("*.whl")
    return path


def test_wheel_is_under_25_mb(wheel):
    with zipfile.ZipFile(wheel) as archive:
        assert sum(entry.file_size for entry in archive.infolist()) < 25_000_000


@pytest.mark.slow
def test_installed_command_analyzes_without_warnings_or_pytorch(wheel, tmp_path):
    environment = os.environ | {
        "UV_TOOL_DIR": str(tmp_path / "tools"),
        "UV_TOOL_BIN_DIR": str(tmp_path / "bin"),
    }
    install = ["tool", "install", "--no-build", "--python", sys.executable, wheel]
    subprocess.run([sys.executable, "-m", "uv", *install], env=environment, check=True)
    assert not list((tmp_path / "tools").rglob("torch-*.dist-info"))

    ecg = make_ecg(20)
    write_wfdb(tmp_path, "a", ecg)
    command = shutil.which("heartread", path=tmp_path / "bin")
    for arguments in (["--help"], ["review", "--help"], ["analyze", "a.hea"]):
        result = subprocess.run([command, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, "")
    summary = json.loads((tmp_path / "out" / "a.json").read_text())["summary"]
    assert summary["n_beats"] == len(ecg.times)
    assert "Sinus rhythm" in (tmp_path / "out" / "a.html").read_text()
