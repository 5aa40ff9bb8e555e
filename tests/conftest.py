import os
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

import heartread.federation.deployment.flower  # noqa: F401 - disables telemetry before Flower loads
from heartread.cli import main
from heartread.datasets.public import record_files

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # With a handler on its loggers, PyTorch traces all that an export does, which slows it.
    config.pluginmanager.set_blocked("logging-plugin")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "database" in item.fixturenames:
            item.add_marker(pytest.mark.data)


@pytest.fixture(autouse=True)
def shared_exports(request, monkeypatch, tmp_path_factory, worker_id):
    """Marked tests share exported graphs, across pytest-xdist's workers too."""
    if any(map(request.node.get_closest_marker, ("slow", "data"))):
        from export_cache import export_with_cache

        run_directory = tmp_path_factory.getbasetemp()
        if worker_id != "master":
            run_directory = run_directory.parent
        cached_export = partial(export_with_cache, run_directory / "exports")
        monkeypatch.setattr("torch.onnx.export", cached_export)


@pytest.fixture(scope="session")
def database():
    """Finds a public database, or skips the test."""

    def find(name):
        root = os.environ.get("HEARTREAD_DATA")
        if not root or not (Path(root) / name).is_dir():
            pytest.skip(f"needs the {name} database in the folder that HEARTREAD_DATA names")
        return Path(root) / name

    return find


@pytest.fixture
def cli(capsys):
    """Runs the command, and returns its exit code with all that it printed."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, "".join(capsys.readouterr())

    return run


# For each database, how many of its training and of its validation records to keep.
_FEW_RECORDS = {
    "svdb": (3, 1),
    "cudb": (4, 1),
    "vfdb": (3, 1),
    "ltafdb": (3, 1),
    "vitaldb": (24, 4),
    "pwave": (2, 1),
    "ludb": (6, 2),
    "qtdb": (2, 1),
    "afpdb": (4, 2),
    "challenge2011": (8, 8),
    "challenge2014": (3, 1),
    "challenge2015": (12, 4),
    "not-ecg": (6, 2),
}


@pytest.fixture(scope="session")
def small_root(database, tmp_path_factory):
    """A data folder with few enough records to run each recipe in seconds."""
    root = tmp_path_factory.mktemp("data")
    for name in ("mitdb", "nstdb"):
        (root / name).symlink_to(database(name))
    for name, (n_train, n_validation) in _FEW_RECORDS.items():
        folder = database(name)
        chosen = record_files(folder, name, "train")[:n_train]
        chosen += record_files(folder, name, "validation")[:n_validation]
        stems = {file.stem for file in chosen}
        for file in folder.rglob("*"):
            is_index = not any(map(str.isdigit, file.stem))
            if file.is_file() and (is_index or file.stem in stems):
                link = root / name / file.relative_to(folder)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
    for name, table in {"ptbxl": "ptbxl_database.csv", "challenge2017": "REFERENCE-v3.csv"}.items():
        (root / name).mkdir()
        for file in database(name).iterdir():
            if file.name != table:
                (root / name / file.name).symlink_to(file)
        lines = (database(name) / table).read_text().splitlines(keepends=True)
        (root / name / table).write_text("".join(lines[:400]))
    (root / "chapman").mkdir()
    for file in sorted(database("chapman").rglob("JS*.*"))[:200]:
        (root / "chapman" / file.name).symlink_to(file)
    return root
