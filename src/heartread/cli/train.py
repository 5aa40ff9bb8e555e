"""`heartread train` and `heartread pretrain`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from heartread.cli.terminal import (
    FsOption,
    LabelsOption,
    LeadsOption,
    UnitsOption,
    comma_list,
    complain,
    prepare_training,
    print_table,
    printable,
    progress,
)

if TYPE_CHECKING:
    from heartread.models import Model

OutOption = Annotated[Path, typer.Option(help="The folder for the model. Run again to resume.")]
StepsOption = Annotated[int | None, typer.Option(min=1, help="Default: the recipe's.")]
RateOption = Annotated[float | None, typer.Option(min=0, help="Default: the recipe's.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Seeds everything that is random.")]
PluginOption = Annotated[
    list[Path] | None, typer.Option(help="A Python file that registers your own network.")
]


def load_plugins(files: Iterable[str | Path] | None) -> None:
    for file in files or ():
        from heartread.networks.registry import load_plugin

        load_plugin(Path(file))


def train(
    task: Annotated[
        str, typer.Argument(help="The model to train, such as qrs, beats or diagnosis.")
    ],
    out: OutOption,
    data: Annotated[
        Path | None, typer.Option(help="Rebuild the shipped model from the databases in here.")
    ] = None,
    records: Annotated[
        Path | None,
        typer.Option(help="Or learn from the records in this folder, .npy, .npz or HDF5 file."),
    ] = None,
    validation: Annotated[
        Path | None,
        typer.Option(help="Other patients' annotated records, scored before and after."),
    ] = None,
    annotator: Annotated[str, typer.Option(help="The suffix of your annotation files.")] = "atr",
    model: Annotated[
        list[Path] | None,
        typer.Option("--model", help="A model to start from, or for an earlier stage. Repeatable."),
    ] = None,
    steps: StepsOption = None,
    learning_rate: RateOption = None,
    seed: SeedOption = 0,
    labels: LabelsOption = None,
    classes: Annotated[
        str | None, typer.Option(help="Classes such as AFIB,LVH, or a set such as superclass.")
    ] = None,
    targets: Annotated[
        str | None, typer.Option(help="Or columns of numbers to learn, such as age,ef.")
    ] = None,
    abnormal: Annotated[
        str | None, typer.Option(help="Those of your own classes that make an ECG abnormal.")
    ] = None,
    network: Annotated[
        str | None, typer.Option(help="Train this diagnosis network from scratch, such as cnn.")
    ] = None,
    label_smoothing: Annotated[
        bool, typer.Option("--label-smoothing", help="Soften diagnosis labels by 0.1.")
    ] = False,
    mixup: Annotated[bool, typer.Option("--mixup", help="Blend pairs of labelled ECGs.")] = False,
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
    plugin: PluginOption = None,
) -> None:
    """Rebuild a shipped model from public data, or train one on your own records."""
    prepare_training()
    load_plugins(plugin)
    from heartread.training import api

    with progress() as show:
        trained = api.train(
            task,
            out,
            records=records,
            labels=labels,
            classes=comma_list(classes),
            targets=comma_list(targets),
            abnormal=comma_list(abnormal) or (),
            data=data,
            validation=validation,
            annotator=annotator,
            model=model or (),
            network=network,
            steps=steps,
            learning_rate=learning_rate,
            seed=seed,
            label_smoothing=label_smoothing,
            mixup=mixup,
            fs=fs,
            units=units,
            leads=comma_list(leads),
            progress=show,
        )
    report_model(trained)


def report_model(model: Model) -> None:
    from heartread.training.diagnosis.calibration import FEWEST_CASES, unvalidated

    if not model.folder.exists():  # under torchrun, only the first process keeps its model
        return
    card = model.card
    print_table(
        (name, "-" if value is None else f"{value:.4g}") for name, value in card.scores.items()
    )
    if "strips" in card.training:
        print(
            "{strips:,} strips. Left out: {held_out:,} recordings of validation or test patients, "
            "and {unusable:,} files that cannot be used.".format(**card.training)
        )
    elif card.training.get("unusable"):
        print(f"Left out for having no usable lead or too few beats: {card.training['unusable']}")
    if rare := unvalidated(card):
        print(
            f"Never marked present, for lack of {FEWEST_CASES} validation cases or of leads: "
            + printable(", ".join(rare))
        )
    uses = {"encoder": "train diagnosis --records FOLDER", "regression": "predict FOLDER --out CSV"}
    use = uses.get(card.task, "analyze FILE")
    print(f"The model is in {model.folder}. Next: heartread {use} --model {model.folder}")


def pretrain(
    paths: Annotated[list[Path], typer.Argument(help="Folders of ECGs, or one array of them.")],
    out: OutOption,
    network: Annotated[str, typer.Option(help="The network to pretrain.")] = "cnn-transformer",
    labels: Annotated[
        Path | None,
        typer.Option(help="Your table of labels. Its validation and test records are left out."),
    ] = None,
    contrastive: Annotated[float, typer.Option(min=0, help="The weight of NT-Xent.")] = 1.0,
    masked: Annotated[float, typer.Option(min=0, help="The weight of rebuilding spans.")] = 0.5,
    latent: Annotated[float, typer.Option(min=0, help="The weight of latent prediction.")] = 0.0,
    steps: StepsOption = None,
    learning_rate: RateOption = None,
    seed: SeedOption = 0,
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
    plugin: PluginOption = None,
) -> None:
    """Pretrain an encoder on unlabelled ECGs, as a start for `train diagnosis`."""
    prepare_training()
    load_plugins(plugin)
    from heartread.training import api

    with progress() as show:
        encoder = api.pretrain(
            paths,
            out,
            labels=labels,
            network=network,
            contrastive=contrastive,
            masked=masked,
            latent=latent,
            steps=steps,
            learning_rate=learning_rate,
            seed=seed,
            fs=fs,
            units=units,
            leads=comma_list(leads),
            progress=show,
            on_unusable=complain,
        )
    report_model(encoder)
