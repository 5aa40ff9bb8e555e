"""`heartread stream`."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from heartread.cli.terminal import FsOption, LeadsOption, ModelOption, comma_list, use_one_thread

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    TEXT = "text"
    INT16 = "int16"
    INT32 = "int32"
    FLOAT32 = "float32"
    FLOAT64 = "float64"


def stream(
    fs: FsOption = None,
    leads: LeadsOption = None,
    format: Annotated[
        Format, typer.Option(help="A line for each sample, or little-endian numbers.")
    ] = Format.TEXT,
    model: ModelOption = None,
) -> None:
    """Label live signal from standard input, and print each beat as CSV within 5 s."""
    use_one_thread()
    from heartread.formats import blamed_on
    from heartread.formats.channels import Hints
    from heartread.formats.piped import binary_pipe, text_pipe
    from heartread.streaming import Stream

    source, hints = cast(io.BufferedIOBase, sys.stdin.buffer), Hints(fs, None, comma_list(leads))
    name = Path("standard input")
    with blamed_on(name):
        pipe = text_pipe(source, hints) if format == "text" else binary_pipe(source, format, hints)
    live = Stream(pipe.fs, pipe.n_leads, model or ())
    print("time_s,label,type,confidence", flush=True)
    try:
        while True:
            with blamed_on(name):
                piece = next(pipe.pieces, None)
            if piece is None:
                break
            _print(live.push(piece))
    finally:  # the last beats are worth having after an error or Ctrl+C too
        _print(live.flush())


def _print(beats: pd.DataFrame) -> None:
    if len(beats):
        print(*(",".join(map(str, row)) for row in beats.to_numpy().tolist()), sep="\n", flush=True)
