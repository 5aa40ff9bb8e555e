"""Options and output that the commands share."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from heartread.errors import InputError, check_extra, for_command
from heartread.files import escaped

ModelOption = Annotated[
    list[Path] | None,
    typer.Option("--model", help="A model folder to use in place of the shipped one. Repeatable."),
]
LeadsOption = Annotated[
    str | None,
    typer.Option(help="Channels to use, such as II,V1; or names for channels that have none."),
]
FsOption = Annotated[float | None, typer.Option(help="Sampling rate in Hz, if a file has none.")]
UnitsOption = Annotated[str | None, typer.Option(help="V, mV or uV, if a file does not say.")]
LabelsOption = Annotated[
    Path | None, typer.Option(help="A CSV with the columns record, patient, labels and split.")
]
PdfOption = Annotated[bool, typer.Option("--pdf", help="Write the report as a PDF too.")]
PatientDetailsOption = Annotated[
    bool, typer.Option("--patient-details", help="Copy the file's patient id, date, age and sex.")
]
PatientOption = Annotated[
    list[str] | None,
    typer.Option(help='A line for the title block, such as "Name=Jane Roe". Repeatable.'),
]
RestingAtOption = Annotated[
    float | None, typer.Option(help="Diagnose the ten seconds from this second on.")
]


def labelled(pairs: list[str] | None, option: str = "--patient") -> dict[str, str] | None:
    """From each `LABEL=TEXT` that a repeatable option was given."""
    found: dict[str, str] = {}
    for pair in pairs or ():
        label, equals, text = map(str.strip, pair.partition("="))
        if not label or not equals or label in found:
            raise InputError(f"each {option} needs a label of its own, then =; got {pair!r}.")
        found[label] = text
    return found or None


def prepare_training(extra: str = "train", *modules: str) -> None:
    """Check that `extra` supplies PyTorch and `modules`, and configure this process."""
    check_extra(extra, "torch", "onnxscript", "safetensors", "tqdm", *modules)
    from tqdm import tqdm

    # PyTorch's exporter creates a hidden tqdm bar. Its default lock is a named semaphore, for which
    # multiprocessing starts a resource tracker process that outlives the command.
    tqdm.set_lock(threading.RLock())


def use_one_thread() -> None:
    """Call it before NumPy is imported. These matrices are small, and each core has a process."""
    for library in ("OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def printable(text: object) -> str:
    """Names from users' files must not reach the terminal as control codes."""
    return escaped(" ".join(str(text).splitlines()))


def complain(error: Exception | str) -> None:
    print(f"error: {printable(for_command(str(error)))}", file=sys.stderr)


def print_table(rows: Iterable[Iterable[object]], indent: str = "", numeric: bool = False) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        pad = str.rjust if numeric else str.ljust
        padded = [first.ljust(widths[0]), *map(pad, rest, widths[1:], strict=True)]
        print(indent + "  ".join(padded).rstrip())


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.2f}"


@contextmanager
def progress(wanted: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `show(title, done, total, note)`: a bar on a terminal, occasional lines in a log."""
    if not wanted:
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    with Progress(console=console, disable=not console.is_terminal) as bars:

        def show(title: str, done: int, total: int, note: str = "") -> None:
            if title not in tasks:
                tasks[title] = bars.add_task(title, total=total)
            bars.update(tasks[title], completed=done, description=f"{title} {note}")
            if not console.is_terminal and (done == total or done % max(total // 20, 1) == 0):
                print(f"{title}: {done}/{total} {note}", file=sys.stderr, flush=True)

        yield show
