"""`heartread federate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from heartread.cli.terminal import (
    FsOption,
    LabelsOption,
    LeadsOption,
    UnitsOption,
    comma_list,
    prepare_training,
    printable,
    progress,
)
from heartread.cli.train import (
    OutOption,
    PluginOption,
    RateOption,
    SeedOption,
    load_plugins,
    report_model,
)
from heartread.errors import InputError

if TYPE_CHECKING:
    from heartread.federation.study import StudyConfig
    from heartread.models import Model

federate = typer.Typer(no_args_is_help=True, help="Train across sites that keep their ECGs.")

Classes = Annotated[str | None, typer.Option(help="Such as AFIB,LVH, or a set such as superclass.")]
OneClass = Annotated[bool, typer.Option("--one-class", help="Each ECG has exactly one class.")]
Network = Annotated[str | None, typer.Option(help="A network's name. Default: cnn-transformer.")]
Base = Annotated[Path | None, typer.Option("--model", help="An encoder or model to start from.")]
Rounds = Annotated[int | None, typer.Option(min=0, help="Rounds of training on labels.")]
Pretraining = Annotated[int, typer.Option(min=0, help="Rounds of pretraining before those.")]
Epochs = Annotated[float | None, typer.Option(help="Passes over a site's ECGs in each round.")]
Steps = Annotated[int | None, typer.Option(help="Steps that each site divides those into.")]
Momentum = Annotated[float | None, typer.Option(help="Applied to the averaged step.")]
Proximal = Annotated[float, typer.Option(help="FedProx's weight.")]
Epsilon = Annotated[float | None, typer.Option(help="Differential privacy for each patient.")]
Freeze = Annotated[
    bool | None,
    typer.Option(
        help="Train only the last layers, of --model or else of heartread's own. "
        "Default: on if --epsilon and --model are both given.",
        show_default=False,
    ),
]
Scaffold = Annotated[bool, typer.Option("--scaffold", help="Correct each site's drift.")]
Averaged = Annotated[int, typer.Option(min=1, help="End with the mean of this many last rounds.")]
Smoothing = Annotated[bool, typer.Option("--label-smoothing", help="Soften labels by 0.1.")]
Mixup = Annotated[bool, typer.Option("--mixup", help="Blend pairs of a site's ECGs.")]
KitArgument = Annotated[Path, typer.Argument(help="Your folder from `heartread federate init`.")]


class PartitionKind(StrEnum):
    DIRICHLET = "dirichlet"
    SITE = "site"
    DEVICE = "device"


def _prepare_federation() -> None:
    prepare_training("federated", "flwr", "opacus")


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _study(options: dict[str, Any]) -> tuple[StudyConfig, Model | None]:
    """From the options that `simulate` and `init` share."""
    if options["epsilon"]:
        _prepare_federation()
    prepare_training()
    load_plugins(options["plugin"])
    from heartread.federation.study import study_from_options

    network, base = options["network"], options["model"]
    study, start = study_from_options(
        comma_list(options["classes"]) or [], network, base and Path(base), options
    )
    if study.epsilon and not start:
        _say("From random weights, privacy costs much accuracy. With --freeze it costs far less.")
    return study, start


@federate.command()
def simulate(
    context: typer.Context,
    records: Annotated[
        list[Path], typer.Option(help="One folder to divide, or repeat it with a folder a site.")
    ],
    out: OutOption,
    classes: Classes = None,
    labels: Annotated[
        list[Path] | None, typer.Option(help="A table of labels for each of --records.")
    ] = None,
    sites: Annotated[int, typer.Option(min=2, help="How many to divide one folder into.")] = 10,
    partition: Annotated[
        PartitionKind, typer.Option(help="By label, or by PTB-XL's site or device.")
    ] = PartitionKind.DIRICHLET,
    alpha: Annotated[float, typer.Option(min=0.001, help="Smaller is more uneven.")] = 0.3,
    one_class: OneClass = False,
    network: Network = None,
    model: Base = None,
    rounds: Rounds = None,
    pretraining_rounds: Pretraining = 0,
    local_epochs: Epochs = None,
    local_steps: Steps = None,
    learning_rate: RateOption = None,
    server_momentum: Momentum = None,
    proximal: Proximal = 0.0,
    scaffold: Scaffold = False,
    averaged_rounds: Averaged = 1,
    epsilon: Epsilon = None,
    freeze: Freeze = None,
    label_smoothing: Smoothing = False,
    mixup: Mixup = False,
    seed: SeedOption = 0,
    plugin: PluginOption = None,
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
) -> None:
    """Run a whole federation in this process."""
    if labels and len(labels) != len(records):
        raise InputError("give --labels once for each --records, in the same order.")
    study, base = _study(context.params)
    from heartread.federation.simulation import Partition, simulate_folders
    from heartread.federation.site_data import SiteData
    from heartread.formats.channels import Hints

    hints = Hints(fs, units, comma_list(leads))
    site_data = [
        SiteData(folder, labels[at] if labels else None, hints) for at, folder in enumerate(records)
    ]
    with progress() as show:
        divided = Partition(partition.value, sites, alpha)
        trained = simulate_folders(study, base, site_data, divided, out, show, _say)
    report_model(trained)


@federate.command()
def init(
    context: typer.Context,
    host: Annotated[
        str, typer.Option(help="The name or address by which sites find the coordinator.")
    ],
    sites: Annotated[str, typer.Option(help="A name for each site, such as oslo,lima.")],
    out: Annotated[Path, typer.Option(help="An empty folder for the kits.")],
    port: Annotated[int, typer.Option(min=1, max=65535, help="The coordinator's.")] = 9092,
    classes: Classes = None,
    one_class: OneClass = False,
    network: Network = None,
    model: Base = None,
    rounds: Rounds = None,
    pretraining_rounds: Pretraining = 0,
    local_epochs: Epochs = None,
    local_steps: Steps = None,
    learning_rate: RateOption = None,
    server_momentum: Momentum = None,
    proximal: Proximal = 0.0,
    scaffold: Scaffold = False,
    averaged_rounds: Averaged = 1,
    epsilon: Epsilon = None,
    freeze: Freeze = None,
    label_smoothing: Smoothing = False,
    mixup: Mixup = False,
    seed: SeedOption = 0,
    plugin: PluginOption = None,
) -> None:
    """Fix a study, and make the certificates and a kit for the coordinator and each site."""
    _prepare_federation()
    from heartread.federation.deployment.kits import make_kits

    study, base = _study(context.params)
    make_kits(study, base, host, port, comma_list(sites) or [], out)
    print(f"The kits are in {out}. Each holds a secret key: send each site only its own, safely.")


@federate.command()
def coordinate(
    kit: KitArgument,
    out: OutOption,
    listen: Annotated[
        str | None, typer.Option(help="The address to listen on. Default: the kit's host.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, help="Seconds to wait for all sites at the start.")
    ] = 3600,
    patience: Annotated[
        float, typer.Option(min=1, help="Seconds that a round waits for a site.")
    ] = 1800,
    fewest_sites: Annotated[int, typer.Option(min=1, help="The fewest that make a round.")] = 2,
    plugin: PluginOption = None,
) -> None:
    """Start the coordinator. It ends with an ordinary model."""
    _prepare_federation()
    load_plugins(plugin)
    from heartread.federation.deployment.roles import Timeouts, run_coordinator

    report_model(run_coordinator(kit, out, listen, Timeouts(wait, patience, fewest_sites), _say))


@federate.command()
def site(
    kit: KitArgument,
    records: Annotated[Path, typer.Option(help="This site's folder of ECGs.")],
    out: Annotated[Path, typer.Option(help="The folder for the log and the models.")],
    labels: LabelsOption = None,
    fs: FsOption = None,
    units: UnitsOption = None,
    leads: LeadsOption = None,
    plugin: PluginOption = None,
) -> None:
    """Start a site. It only connects outwards, and logs all that it sends."""
    _prepare_federation()
    load_plugins(plugin)
    from heartread.federation.deployment.roles import run_site
    from heartread.federation.site_data import SiteData
    from heartread.formats.channels import Hints

    with progress() as show:
        run_site(
            kit, SiteData(records, labels, Hints(fs, units, comma_list(leads))), out, show, _say
        )
    print(f"The models, and the log of what was sent, are in {out}.")
