"""Samples that arrive through a pipe, handed on as soon as they are there."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats.channels import Hints
from heartread.formats.columns import Columns
from heartread.formats.table import Table

_READ_BYTES = 1 << 18
_HEAD_LINES = 200  # two seconds at the lowest rate, which no beat is waiting for
_LONGEST_LINE, _LONGEST_GAP_S = 100_000, 86400


@dataclass(frozen=True)
class Pipe:
    fs: float
    n_leads: int
    pieces: Iterator[Array]


def binary_pipe(source: io.BufferedIOBase, dtype: str, hints: Hints) -> Pipe:
    """Little-endian numbers, a lead after the other for each sample."""
    n_leads, number = len(hints.leads or "1"), np.dtype(dtype).newbyteorder("<")

    def pieces() -> Iterator[Array]:
        held = b""
        while arrived := source.read1(_READ_BYTES):
            held += arrived
            whole = len(held) - len(held) % (n_leads * number.itemsize)
            yield np.frombuffer(held[:whole], number).reshape(-1, n_leads)
            held = held[whole:]

    return Pipe(hints.rate(None), n_leads, pieces())


def text_pipe(source: io.BufferedIOBase, hints: Hints) -> Pipe:
    """A text table, laid out as in a file."""
    batches, head = _lines(source), list[str]()
    for batch in batches:
        head += batch
        if len(head) >= _HEAD_LINES:
            break
    table = Table(head, hints)
    columns, stated = table.columns, table.layout.fs
    chunks = map(table.parse, chain([head[table.layout.first_row :]], batches))
    if columns.time_at is None:
        return Pipe(hints.rate(stated), len(columns.wanted), map(columns.samples, chunks))
    first, clock = next(chunks), columns.new_clock()
    clock.add(columns.timed(first)[0])
    agreed = clock.agreed_rate(hints, stated)
    fs = hints.fs or agreed  # seconds of rounded times give only a rough rate
    return Pipe(fs, len(columns.wanted), _with_gaps(columns, chain([first], chunks), fs))


def _lines(source: io.BufferedIOBase) -> Iterator[list[str]]:
    decoder, held = codecs.getincrementaldecoder("utf-8-sig")("replace"), ""
    while arrived := source.read1(_READ_BYTES):
        *lines, held = (held + decoder.decode(arrived)).split("\n")
        if len(held) > _LONGEST_LINE or b"\0" in arrived:
            raise InputError(
                "this is not text with a line for each sample. Say what, with `format=`."
            )
        if lines:
            yield [line.rstrip("\r") for line in lines]
    if held:
        yield [held]


def _with_gaps(columns: Columns, chunks: Iterator[pd.DataFrame], fs: float) -> Iterator[Array]:
    clock = columns.new_clock()
    for chunk in chunks:
        times, samples = columns.timed(chunk)
        start = 0
        for row, n_dropped in clock.take_gaps(times):
            if n_dropped > _LONGEST_GAP_S * fs:
                raise InputError("the time jumps by over a day. Start the stream again there.")
            yield samples[start:row]
            yield np.broadcast_to(np.nan, (n_dropped, len(columns.wanted)))
            start = row
        yield samples[start:]
