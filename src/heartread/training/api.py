"""`heartread.train` and `heartread.pretrain`, which the commands of those names call."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import cast

from heartread.datasets.label_table import LabelSource, held_out
from heartread.datasets.labelled_folders import read_labelled
from heartread.errors import InputError, check_extra
from heartread.formats.channels import Hints
from heartread.formats.record_sets import Records
from heartread.models import Model, ModelLike, Task
from heartread.recording import as_names

PathLike = str | os.PathLike[str]


def _ignore(*_: object) -> None:
    pass


def train(
    task: str,
    out: PathLike,
    *,
    records: Records | None = None,
    labels: LabelSource | None = None,
    classes: Sequence[str] | None = None,
    targets: Sequence[str] | None = None,
    abnormal: Sequence[str] = (),
    data: PathLike | None = None,
    validation: PathLike | None = None,
    annotator: str = "atr",
    model: ModelLike | Iterable[ModelLike] = (),
    network: str | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    label_smoothing: bool = False,
    mixup: bool = False,
    fs: float | None = None,
    units: str | None = None,
    leads: Sequence[str] | None = None,
    progress: Callable[..., None] | None = None,
) -> Model:
    """Train a model on your own records, or rebuild a shipped one from public data.

    It needs the `train` extra. If it is stopped, the same call continues where it was.

    Args:
        task: `diagnosis`, for labels or numbers that describe a whole resting ECG; or a stage of
            the beat analysis, such as `qrs`, `vf`, `af` or `beats`.
        out: The folder for the model and its checkpoint.
        records: Your ECGs. For `diagnosis`: a folder, recordings, or one array
            `(records, time, leads)` or its `.npy`, `.npz` or HDF5 file. For the other tasks: a
            folder of WFDB records with annotated beats.
        labels: A table, as a file or a DataFrame, with each record's patient and labels.
        classes: The classes to learn. Those of your own must be listed.
        targets: Columns of `labels` that hold numbers to learn, in place of classes.
            `heartread.predict` runs the model that results.
        abnormal: Those of your own classes that make an ECG abnormal. The others are reported
            as neutral scores.
        data: In place of `records`: the folder of public databases to rebuild a model from.
        validation: For the beat tasks: other patients' records, scored before and after.
        annotator: For the beat tasks: the suffix of your annotation files.
        model: A model or encoder to start from, or models for earlier stages. By default, the
            shipped ones.
        network: A registered network to train from random weights, such as `cnn`.
        steps: How many batches. By default, the recipe decides.
        learning_rate: By default, the one that the network declares.
        seed: Seeds everything that is random.
        label_smoothing: Soften the labels by 0.1.
        mixup: Blend pairs of ECGs, and their labels.
        fs: The sampling rate in Hz, for an array or for files that do not give it.
        units: `V`, `mV`, `uV` or `nV`, likewise.
        leads: The leads' names, likewise.
        progress: Called with a title, the work done, the total and, at times, a note.

    Returns:
        The model. `model.card.scores` holds its scores on the validation patients.

    Raises:
        InputError: The records, the labels or the options cannot be used.

    Example:
        >>> model = train(
        ...     "diagnosis", "low-ef", records="ecgs", labels="labels.csv", classes=["low_ef"]
        ... )  # doctest: +SKIP
        >>> heartread.analyze(recording, models=model).resting.diagnoses  # doctest: +SKIP
    """
    if (data is None) == (records is None):
        raise InputError("give either `data=`, to rebuild a model, or `records=`, to train one.")
    on_labels = task == "diagnosis" and records is not None
    for_labels = {
        "labels": labels is not None,
        "classes": classes is not None,
        "targets": targets is not None,
        "abnormal": len(abnormal),
        "network": network,
        "label_smoothing": label_smoothing,
        "mixup": mixup,
        "fs": fs,
        "units": units,
        "leads": leads is not None,
    }
    given = [name for name, value in for_labels.items() if value]
    if given and not on_labels:
        raise InputError(f"`{given[0]}=` goes with the task diagnosis and `records=`.")
    for name in ("abnormal", "label_smoothing") if targets is not None else ():
        if name in given:
            raise InputError(f"`{name}=` goes with classes, not with `targets=`. Leave it out.")
    if validation and (data or on_labels):
        raise InputError(
            "`validation=` goes with annotated `records=`. Public data has its own validation "
            "patients, and a table of labels has the column `split`."
        )
    progress = progress or _ignore
    _check_installed()
    from heartread.training.diagnosis.own_data import train_on
    from heartread.training.diagnosis.supervised import Supervision
    from heartread.training.distributed import joined
    from heartread.training.fine_tuning import fine_tune
    from heartread.training.recipes import rebuild
    from heartread.training.run import TrainOptions

    with joined(Path(out)) as folder:
        options = TrainOptions(
            cast(Task, task), folder, _folders(model), steps, learning_rate, seed, progress
        )
        if records is None:
            return rebuild(options, Path(data or ""))
        if on_labels:
            hints = Hints(fs, units, _names(leads))
            labelled = read_labelled(
                records, labels, _names(classes), hints, targets=_names(targets)
            )
            supervision = Supervision(label_smoothing=label_smoothing, mixup=mixup)
            return train_on(options, labelled, network, supervision, as_names(abnormal))
        if not isinstance(records, str | os.PathLike):
            raise InputError(f"for {task}, `records=` is a folder of annotated WFDB records.")
        others = Path(validation) if validation else None
        return fine_tune(options, Path(records), others, annotator.lstrip("."))


def pretrain(
    records: Records,
    out: PathLike,
    *,
    labels: LabelSource | None = None,
    network: str = "cnn-transformer",
    contrastive: float = 1.0,
    masked: float = 0.5,
    latent: float = 0.0,
    steps: int | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    fs: float | None = None,
    units: str | None = None,
    leads: Sequence[str] | None = None,
    progress: Callable[..., None] | None = None,
    on_unusable: Callable[[InputError], object] | None = None,
) -> Model:
    """Pretrain an encoder on ECGs without labels, as a start for `train` or a model for `embed`.

    Args:
        records: Folders, files or recordings; or one array `(records, time, leads)`, or its file.
        out: The folder for the encoder and its checkpoint.
        labels: The table that you will train with. Its validation and test patients are left out.
        network: A registered network that reads strips.
        contrastive: The weight of NT-Xent, which matches two views of one ECG.
        masked: The weight of rebuilding masked samples.
        latent: The weight of predicting the features of hidden stretches.
        steps: How many batches. By default, 2,500.
        learning_rate: By default, 0.005.
        seed: Seeds everything that is random.
        fs: As for `train`.
        units: As for `train`.
        leads: As for `train`.
        progress: As for `train`.
        on_unusable: Called with the error of each record that is skipped. The card counts them.

    Returns:
        The encoder.

    Example:
        >>> encoder = pretrain("unlabelled-ecgs", "encoder")  # doctest: +SKIP
        >>> train("diagnosis", "mine", records="ecgs", labels="labels.csv", model=encoder)
        ... # doctest: +SKIP
    """
    weights = contrastive, masked, latent
    if min(weights) < 0 or not sum(weights) > 0:
        raise InputError(
            "`contrastive=`, `masked=` and `latent=` must be 0 or more, and not all 0. "
            "Give one of them a weight."
        )
    progress = progress or _ignore
    _check_installed()
    from heartread.training.diagnosis.pretraining import new_encoder, pretrain_encoder, read_strips
    from heartread.training.diagnosis.self_supervised import SelfSupervisedLoss
    from heartread.training.distributed import joined
    from heartread.training.run import TrainOptions

    records = list(records) if isinstance(records, Iterator) else records
    with joined(Path(out)) as folder:
        options = TrainOptions("encoder", folder, (), steps, learning_rate, seed, progress)
        encoder = new_encoder(network, seed, latent > 0)
        hints = Hints(fs, units, _names(leads))
        left_out = set() if labels is None else held_out(labels, records, hints)
        pool = read_strips(records, hints, left_out, progress, on_unusable or _ignore)
        return pretrain_encoder(options, encoder, pool, SelfSupervisedLoss(*map(float, weights)))


def _check_installed() -> None:
    check_extra("train", "torch", "onnxscript", "safetensors")


def _names(names: Sequence[str] | None) -> Sequence[str] | None:
    return None if names is None else as_names(names)


def _folders(models: ModelLike | Iterable[ModelLike]) -> tuple[Path, ...]:
    several = [models] if isinstance(models, Model | str | os.PathLike) else models
    return tuple(item.folder if isinstance(item, Model) else Path(item) for item in several)
