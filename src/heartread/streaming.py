"""`Stream`: labelled beats and episodes from live signal."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from heartread.arrays import Array
from heartread.beats.live import LiveReader
from heartread.beats.reading import beat_columns, new_beats
from heartread.errors import InputError
from heartread.models import BEAT_TASKS, ModelLike, choose_models
from heartread.recording import as_columns, check_rate, check_width
from heartread.rhythm.episodes import Episode
from heartread.rhythm.finding import find_episodes

LATEST_S = 5.0
_STEP_S = 2.0  # the networks run this seldom, since a run costs the same for one beat or three
_HELD_S, _FORGET_S = 240.0, 60.0  # when this much output is held, this much of it is dropped
_SETTLED_S = 60.0  # an episode that began this soon after the held output does is not revised


class Stream:
    """Takes samples in pieces of any size, and returns each beat within 5 s of signal.

    The cuts do not matter, and memory grows only by the episodes that are found.

    Args:
        fs: The sampling rate, in Hz.
        leads: Their number, or their names.
        models: Folders of trained models, each of which replaces the shipped one for its task.

    Example:
        >>> stream = Stream(fs=360, leads=2)
        >>> for samples in pieces:
        ...     beats = stream.push(samples)
        ...     in_vf = any(episode.kind == "vf" for episode in stream.episodes)
        >>> beats = stream.flush()
    """

    def __init__(
        self,
        fs: float,
        leads: int | Sequence[str] = 1,
        models: ModelLike | Iterable[ModelLike] = (),
    ) -> None:
        given = [leads] if isinstance(leads, str) else leads
        self._n_leads = given if isinstance(given, int) else len(given)
        check_rate(fs)
        check_width(self._n_leads)
        names = [""] * given if isinstance(given, int) else given
        chosen = choose_models(models, BEAT_TASKS)
        self._reader = LiveReader(fs, names, chosen, look_ahead_s=LATEST_S - _STEP_S)
        self._log = _EpisodeLog(self._reader)
        self._buffer: Array | None = np.empty((int(_STEP_S * fs), self._n_leads))
        self._n_buffered = 0
        self._no_beats = _table(new_beats(np.empty(0)))

    def push(self, samples: ArrayLike) -> pd.DataFrame:
        """Take the next samples.

        Args:
            samples: `(time,)` or `(time, leads)`, in any unit, with NaN where they are missing.

        Returns:
            The beats that have become final: `time_s`, `label`, `type` and `confidence`.

        Example:
            >>> Stream(fs=250).push([0.0] * 250).empty
            True
        """
        buffer, values = self._open_buffer(), as_columns(samples)
        if values.size and values.shape[1] != self._n_leads:
            raise InputError(
                f"samples must be (time, {self._n_leads}); got shape {np.shape(samples)}."
            )
        found = []
        while values.size:
            taken, values = np.split(values, [len(buffer) - self._n_buffered])
            buffer[self._n_buffered : self._n_buffered + len(taken)] = taken
            self._n_buffered = (self._n_buffered + len(taken)) % len(buffer)
            if not self._n_buffered:
                found.append(self._reader.push(buffer))
                self._log.trim()
        return _table(np.concatenate(found)) if found else self._no_beats.copy(deep=False)

    def flush(self) -> pd.DataFrame:
        """End the stream.

        Returns:
            The last beats, as `push` gives them.

        Example:
            >>> Stream(fs=250).flush().empty
            True
        """
        rest, self._buffer = self._open_buffer()[: self._n_buffered], None
        return _table(self._reader.push(rest, last=True))

    @property
    def episodes(self) -> list[Episode]:
        """Those found so far, as in `Analysis.episodes`.

        The ones of the last minutes may still grow, change or go as more signal comes.
        """
        return self._log.episodes()

    def _open_buffer(self) -> Array:
        if self._buffer is None:
            raise InputError("the stream was flushed, which ends it. Make a new Stream.")
        return self._buffer


def _table(beats: Array) -> pd.DataFrame:
    return pd.DataFrame(beat_columns(beats["time"], beats["kind"], beats["confidence"]))


class _EpisodeLog:
    """Keeps the episodes of the signal that a reader forgets, and joins those that go on."""

    def __init__(self, reader: LiveReader) -> None:
        self._reader = reader
        self._cut_s = 0.0
        self._ended: list[Episode] = []
        """Before the cut."""
        self._crossing: dict[str, tuple[Episode, Episode]] = {}
        """By kind, one that crosses the cut: all of it, and the part that the reader then held."""

    def episodes(self) -> list[Episode]:
        return sorted(self._ended + self._since_cut(), key=lambda episode: episode.start_s)

    def trim(self) -> None:
        if self._reader.end_s - self._reader.start_s < _HELD_S:
            return
        before = self._since_cut()
        self._reader.forget(_FORGET_S)
        self._cut_s = cut_s = self._reader.start_s + _SETTLED_S
        self._ended += [episode for episode in before if episode.end_s <= cut_s]
        held = {e.kind: e for e in self._held() if e.start_s < cut_s}
        self._crossing = {
            e.kind: (e, held.get(e.kind, e)) for e in before if e.start_s < cut_s < e.end_s
        }

    def _held(self) -> list[Episode]:
        return [e for e in find_episodes(self._reader.reading()) if e.end_s > self._cut_s]

    def _since_cut(self) -> list[Episode]:
        crossing, found = dict(self._crossing), []
        for episode in self._held():
            if episode.start_s < self._cut_s and episode.kind in crossing:
                episode = _continued(*crossing.pop(episode.kind), episode)
            found.append(episode)
        return found + [whole for whole, _ in crossing.values()]


def _continued(whole: Episode, part: Episode, now: Episode) -> Episode:
    """`whole`, of which the last `part` has since become `now`."""
    joined = replace(now, start_s=whole.start_s, short=whole.short and now.short)
    if whole.n_beats and part.n_beats and now.n_beats:
        joined = replace(joined, n_beats=whole.n_beats - part.n_beats + now.n_beats)
    if whole.rate_bpm and part.rate_bpm and now.rate_bpm:
        in_whole, in_part, in_now = ((e.rate_bpm or 0) * e.duration_s for e in (whole, part, now))
        rate = (in_whole - in_part + in_now) / joined.duration_s
        joined = replace(joined, rate_bpm=round(rate, 1))
    return joined
