"""Scoring a public database whose reference is not a row of typed beats."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

from heartread.analysis import Analysis, analyze
from heartread.datasets.annotated import read_reference
from heartread.datasets.identity import public_patient, public_record
from heartread.datasets.public import record_files
from heartread.datasets.pwave import read_p_waves
from heartread.datasets.splits import SPLIT_BY_NAME, SPLITS, Split, is_record_name
from heartread.datasets.vitaldb import read_vitaldb
from heartread.datasets.wave_marks import read_marked
from heartread.errors import InputError, blamed_on
from heartread.formats.record_sets import in_leads
from heartread.models import Models
from heartread.recording import Recording
from heartread.scoring.alarms import challenge_score
from heartread.scoring.boundaries import boundary_errors, with_models
from heartread.scoring.ec57 import Tallies, Verdicts, gross
from heartread.scoring.episodes import timing_af_tally
from heartread.scoring.result import (
    Evaluation,
    as_dicts,
    as_table,
    error_counts,
    exposures,
    overall_exposure,
    refuse_seen,
)
from heartread.scoring.scorers import SCORERS as SCORERS

_BY_EC57 = ("mitdb", "svdb", "cudb")
_BOUNDARIES = ("ludb", "qtdb")
_WITHOUT_SIGNALS = ("afdb", "ltafdb", "vitaldb")


def _database_in(folder: Path) -> str | None:
    """By the folder's name if its files are named alike, or else by a header in it."""
    name = folder.absolute().name
    if name in SPLIT_BY_NAME and record_files(folder, name, *SPLITS):
        return name
    header = next(folder.glob("*.hea"), None)
    if not header or not (found := public_record(header)):
        return None
    database = "not-ecg" if is_record_name("not-ecg", header.stem) else found[0]
    # A folder that mixes these with other records is the user's own.
    return database if all(is_record_name(database, h.stem) for h in folder.glob("*.hea")) else None


def recognised(folder: Path) -> str | None:
    """The database in `folder`, if it is scored here."""
    if (database := _database_in(folder)) == "afpdb":
        raise InputError(f"{folder}: afpdb has no labels of beats or rhythm, and is for training.")
    if database in _WITHOUT_SIGNALS and any(folder.glob("*.dat")):
        return None
    return None if database in _BY_EC57 else database


def names_in_split(folder: Path, split: str) -> list[str] | None:
    """None stands for all."""
    if split == "all":
        return None
    if not (database := _database_in(folder)):
        raise InputError(f"{folder}: these records come with no split. Choose with `records=`.")
    return [file.stem for file in chosen_files(folder, database, None, split)]


def chosen_files(
    folder: Path, database: str, names: Sequence[str] | None, split: str | None
) -> list[Path]:
    """By default the test records or, in a database that has none, the validation records."""
    if names:
        files = {file.stem: file for file in record_files(folder, database, *SPLITS)}
        if unknown := [name for name in names if name not in files]:
            raise InputError(f"{folder}: holds no record {unknown[0]}. Check `records=`.")
        return [files[name] for name in names]
    for sides in [SPLITS] if split == "all" else [[split]] if split else [["test"], ["validation"]]:
        if found := record_files(folder, database, *cast(Sequence[Split], sides)):
            return found
    raise InputError(
        f"{folder}: no record is in the split {split or 'test'}. Choose with `split=`."
    )


def score(
    database: str,
    files: Sequence[Path],
    models: Models,
    leads: Sequence[str] | None,
    allow_seen: bool,
    progress: Callable[[int, int], None],
) -> Evaluation:
    if leads and database in (*_BOUNDARIES, *_WITHOUT_SIGNALS):
        raise InputError(f"`leads=` does not apply to {database}. Leave it out.")
    used = [models["af"]] if database in _WITHOUT_SIGNALS else list(models.values())
    headers = (read_p_waves(file).header if database == "pwave" else file for file in files)
    seen = exposures(map(public_patient, headers), used)
    if not allow_seen:
        with blamed_on(files[0].parent):
            refuse_seen([file.stem for file in files], seen, "`split=` or `records=`")
    content: dict[str, Any] = {"patients": overall_exposure(seen), "database": database}

    def each() -> Any:
        for done, file in enumerate(files, 1):
            yield file
            progress(done, len(files))

    if database in _BOUNDARIES:
        errors = boundary_errors((read_marked(f, database) for f in each()), with_models(models))
        means = errors.mean(numeric_only=True)
        table = means.drop("invented_p").rename_axis("mark").to_frame("mean_error_ms")
        content |= {
            "mean_error_ms": table["mean_error_ms"].to_dict(),
            "invented_p": means["invented_p"],
        }
        return Evaluation(
            "boundaries", content, table, errors.groupby("record").mean(numeric_only=True)
        )

    def analyse(recording: Recording) -> Analysis:
        return analyze(in_leads(recording, leads), used)

    scores = {
        file.stem: _af_from_timing(file, database, models)
        if database in _WITHOUT_SIGNALS
        else SCORERS[database](file, analyse)
        for file in each()
    }
    total = gross(scores.values())
    if isinstance(alarms := total.get("alarms"), Verdicts):
        content["challenge_score"] = challenge_score(alarms)
    content["gross"] = as_dicts(total)
    content["records"] = [
        {"name": name, "patient": status, **as_dicts(tallies)}
        for (name, tallies), status in zip(scores.items(), seen, strict=True)
    ]
    rows = {name: error_counts(tallies) for name, tallies in scores.items()}
    return Evaluation(
        "database", content, as_table(content["gross"], "score"), as_table(rows, "record")
    )


def _af_from_timing(file: Path, database: str, models: Models) -> Tallies:
    truth = read_vitaldb(file) if database == "vitaldb" else read_reference(file)
    beats = read_reference(file, "qrs") if database == "afdb" else truth
    if len(beats.times) < 2:
        return {}
    return {"af_s": timing_af_tally(models["af"], beats.times, truth)}
