"""The command line: parse, call, print. Commands import their work only when they run."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import heartread
from heartread.cli.analyze import analyze, demo
from heartread.cli.data import data
from heartread.cli.embed import embed, predict
from heartread.cli.evaluate import evaluate
from heartread.cli.federate import federate
from heartread.cli.hrv import hrv
from heartread.cli.reproduce import reproduce
from heartread.cli.review import review
from heartread.cli.stream import stream
from heartread.cli.terminal import complain
from heartread.cli.train import pretrain, train
from heartread.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    *(demo, analyze, hrv, review, stream),
    *(embed, predict, evaluate, train, pretrain, reproduce, data),
):
    app.command()(command)
app.add_typer(federate, name="federate")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(heartread.__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Read any ECG: its beats, rhythm and diagnoses."""


def _skip_final_garbage_collection() -> None:
    """Shorten the exit by about 0.2 s, unless PyTorch is loaded.

    PyTorch loads Triton, whose nanobind module reports uncollected objects as leaks.
    """
    if "torch" not in sys.modules:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        gc.set_threshold(50_000)  # the default would traverse the libraries often during import
        atexit.register(_skip_final_garbage_collection)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has few characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="heartread")
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(1)
