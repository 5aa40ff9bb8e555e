"""`heartread reproduce`."""

from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from heartread.cli.terminal import prepare_training, print_table, progress
from heartread.cli.train import PluginOption, load_plugins


class Experiment(StrEnum):
    ARRHYTHTRANSFORM = "arrhythtransform"
    HYBRID = "hybrid"
    LABEL_EFFICIENCY = "label-efficiency"
    TRANSFER = "transfer"
    NOISE = "noise"
    ATTENTION = "attention"
    FEDERATED = "federated"
    DRIFT = "drift"
    PRIVACY = "privacy"


def reproduce(
    experiment: Annotated[Experiment, typer.Argument(help="The experiment to run.")],
    data: Annotated[Path, typer.Option(help="The folder that holds mitdb/, ptbxl/ and the rest.")],
    out: Annotated[Path, typer.Option(help="The folder for the results. Run again to resume.")],
    only: Annotated[
        list[str] | None, typer.Option(help="Run only the row with this name. Repeatable.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs for each row.")] = 3,
    effort: Annotated[
        float, typer.Option(min=0.001, help="Multiplies the number of training steps.")
    ] = 1.0,
    work: Annotated[
        Path | None,
        typer.Option(
            help="A folder for checkpoints, which experiments can share. Default: OUT/work."
        ),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Networks trained at once. Default: one a core.")
    ] = None,
    network: Annotated[
        list[str] | None,
        typer.Option(help="A further network for hybrid, transfer, noise or federated to compare."),
    ] = None,
    plugin: PluginOption = None,
) -> None:
    """Run an experiment from a paper, and set the results beside its claim."""
    prepare_training("train", "matplotlib")
    load_plugins(plugin)
    from heartread.experiments.results import check_replaceable, write_results
    from heartread.experiments.runner import ExperimentOptions

    check_replaceable(out)
    name = experiment.name.lower()
    run = getattr(import_module(f"heartread.experiments.{name}"), name)
    options = ExperimentOptions(
        data,
        work or out / "work",
        effort,
        seeds,
        jobs,
        tuple(only or ()),
        tuple(network or ()),
        tuple(plugin or ()),
    )
    with progress() as show:
        results = run(options, show)
    write_results(results, out)
    print_table(results.table)
    print(f"{results.source}: {results.claim}\nThe table and plots are in {out / 'results.md'}.")
