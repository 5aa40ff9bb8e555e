"""`embed()` and `predict()`: a resting-ECG model's features or numbers, for many ECGs at once."""

# Without this, inspect.signature raises NameError on the types imported under TYPE_CHECKING.
from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from heartread.arrays import Array
from heartread.beats.qrs import detect
from heartread.diagnosis.lead_sets import INDEPENDENT, lead_sets_within, standard_leads
from heartread.diagnosis.parts import FEWEST_BEATS, Parts, implausible_scale
from heartread.errors import InputError
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Record, Records, open_records
from heartread.models import Model, ModelLike, shipped
from heartread.models.model import PARTS_INPUT
from heartread.recording import Recording
from heartread.signal.resting import FINE, SHORTEST_S, STRIP_S, band_pass, full_length

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 16  # more would not stay in the processor's cache
_SPREAD_LEADS = frozenset({"I", "II", "V2", "V5"})  # the beats of all twelve, in half the time
OnUnusable = Callable[[InputError], object]


class NoUsableSignal(InputError):
    """The file and the options are right, but the ECG is flat or has too few beats."""


def embed(
    recordings: Records,
    model: ModelLike | None = None,
    *,
    fs: float | None = None,
    units: str | None = None,
    leads: Sequence[str] | None = None,
    on_unusable: OnUnusable | None = None,
) -> Array:
    """Describe each resting ECG by a row of features, to cluster them or to fit your own model.

    The first ten seconds are used; `Recording.crop` chooses others. Rows are comparable only if
    they come from the same model and the same set of leads. It needs no PyTorch.

    Args:
        recordings: Recordings, files or folders; or one array `(records, time, leads)`, or its
            `.npy`, `.npz` or HDF5 file. A folder's files are taken in the order of their names.
        model: A model's folder, such as an encoder's. By default, the shipped diagnosis model.
        fs: The sampling rate in Hz, for an array or for files that do not give it.
        units: `V`, `mV`, `uV` or `nV`, likewise.
        leads: The leads' names, likewise.
        on_unusable: Called with the error of each ECG that cannot be used. By default, one
            warning says how many there were.

    Returns:
        A float32 array `(records, features)`. The row of an ECG that cannot be used is NaN.

    Raises:
        InputError: None of the ECGs can be used.

    Example:
        >>> features = embed(["a.hea", "b.hea"])  # doctest: +SKIP
        >>> len(features)  # doctest: +SKIP
        2
    """
    return embed_records(open_records(recordings, Hints(fs, units, leads)), model, on_unusable)


def predict(
    recordings: Records,
    model: ModelLike,
    *,
    fs: float | None = None,
    units: str | None = None,
    leads: Sequence[str] | None = None,
    on_unusable: OnUnusable | None = None,
) -> pd.DataFrame:
    """Estimate the numbers, such as age, that a model was trained on with `targets=`.

    Args:
        recordings: As for `embed`.
        model: The model that `train` gave, or its folder.
        fs: As for `embed`.
        units: As for `embed`.
        leads: As for `embed`.
        on_unusable: As for `embed`.

    Returns:
        A row for each record, under its name, and a column for each target. The row of an ECG
        that cannot be used, or that lacks leads which the model needs, is NaN.

    Example:
        >>> predict(["a.hea", "b.hea"], "age-model")["age"].tolist()  # doctest: +SKIP
        [61.3, 47.9]
    """
    return predict_records(open_records(recordings, Hints(fs, units, leads)), model, on_unusable)


def embed_records(
    records: Sequence[Record], model: ModelLike | None, on_unusable: OnUnusable | None
) -> Array:
    chosen = shipped("diagnosis") if model is None else _as_model(model)
    if chosen.card.task not in ("diagnosis", "encoder", "regression"):
        raise InputError(
            f"{chosen.folder}: is for {chosen.card.task}. Give a diagnosis model or an encoder."
        )
    if "embedding" not in chosen.output_names:
        raise InputError(
            f"{chosen.folder}: its graph has no output `embedding`. Leave `model=` out, or "
            "fine-tune this model, which writes a new graph."
        )
    return output_rows(chosen, ["embedding"], records, on_unusable)[0]


def predict_records(
    records: Sequence[Record], model: ModelLike, on_unusable: OnUnusable | None
) -> pd.DataFrame:
    import pandas as pd

    chosen = _as_model(model)
    if chosen.card.task != "regression":
        raise InputError(
            f"{chosen.folder}: is for {chosen.card.task}, and predicts no numbers. "
            "Give a model that was trained with `targets=`."
        )
    (standardised,) = output_rows(chosen, ["logits"], records, on_unusable)
    scale = next(iter(chosen.card.calibration.values()))
    names = pd.Index([record.name for record in records], name="record")
    return pd.DataFrame(standardised * scale.slopes + scale.offsets, names, chosen.card.labels)


def network_inputs(
    recording: Recording,
    qrs: Model | None,
    start_s: float = 0,
    stand_ins: Sequence[str] | None = None,
) -> tuple[dict[str, Array], frozenset[str]]:
    """Ten seconds as a strip or, given a detector, taken apart; and the leads that are there."""
    fs, names = recording.fs, stand_ins or recording.leads
    start = round(start_s * fs)
    samples = recording.read(start, start + round(STRIP_S * fs))
    if len(samples) < SHORTEST_S * fs:
        raise InputError(f"lasts under {SHORTEST_S} s. Leave it out.")
    if not recording.calibrated:
        raise InputError("has no voltage scale. Export it in millivolts, or leave it out.")
    leads = standard_leads(samples, names, fs)
    if not leads.known and not leads.dead:
        raise InputError(
            f"has no standard lead that stands alone, only {', '.join(recording.leads)}. "
            "Name the leads in the file or with `leads=`."
        )
    if not leads.known:
        raise NoUsableSignal("its standard leads are flat or missing.")
    signal = band_pass(leads.samples, fs)
    if problem := implausible_scale(signal):
        raise InputError(problem)
    if qrs is None:
        return {"strip": full_length(signal[:, ::FINE])}, leads.known
    searched = _SPREAD_LEADS if leads.known >= _SPREAD_LEADS else leads.known
    times = detect(qrs, leads.samples[np.isin(INDEPENDENT, [*searched])].T, fs)[0].beats["time"]
    if len(times) < FEWEST_BEATS:
        raise NoUsableSignal(f"under {FEWEST_BEATS} beats were found in it.")
    return Parts.of(signal, times).inputs(), leads.known


def output_rows(
    model: Model, outputs: Sequence[str], records: Sequence[Record], on_unusable: OnUnusable | None
) -> list[Array]:
    """For each of these outputs of the graph, a row for each record; NaN if it is unusable."""
    tables: list[Array] = []
    problems: list[InputError] = []
    for first in range(0, len(records), _BATCH):
        usable: dict[int, dict[str, Array]] = {}
        for row, record in enumerate(records[first : first + _BATCH], first):
            try:
                usable[row] = _inputs_for(model, record)
            except InputError as error:
                problems.append(error)
                if on_unusable:
                    on_unusable(error)
        if usable:
            batch = {n: np.stack([one[n] for one in usable.values()]) for n in model.input_names}
            found = model.run(outputs, **batch)
            tables = tables or [np.full((len(records), v.shape[1]), np.nan, "f4") for v in found]
            for table, values in zip(tables, found, strict=True):
                table[list(usable)] = values
    if not tables:
        raise problems[0] if problems else InputError("no recording was given. Give at least one.")
    if problems and not on_unusable:
        warnings.warn(
            f"{len(problems)} of {len(records)} ECGs cannot be used, and their rows are NaN. "
            f"The first is {problems[0]}",
            stacklevel=4,
        )
    return tables


def _inputs_for(model: Model, record: Record) -> dict[str, Array]:
    recording, card = record.open(), model.card
    try:
        inputs, known = network_inputs(
            recording, shipped("qrs") if card.input == PARTS_INPUT else None
        )
        if card.task == "regression" and not {*lead_sets_within(known)} & {*card.calibration}:
            raise InputError(
                f"the model is not validated for its leads ({', '.join(sorted(known))})."
            )
    except InputError as error:
        raise InputError(f"{record.name}: {error}") from error
    return inputs


def _as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else Model(model)
