"""PR, QRS, QT and the ST level over time, each measured on an average of normal beats."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import gaussian_filter1d

from heartread.arrays import Array, within
from heartread.beats.reading import Reading
from heartread.leads import telling_leads
from heartread.models import Models
from heartread.recording import Recording
from heartread.rhythm.episodes import Episode, spans_of_kind
from heartread.rhythm.periods import edges_every
from heartread.waves.boundaries import Boundaries, delineate_averages
from heartread.waves.intervals import bazett, fridericia, level_at, st_level

N_AVERAGED = 10
_SHORTEST_PERIOD_S, _MOST_AVERAGES = 30, 144
_LONGEST_SPAN_S = 30
_BEFORE_S, _AFTER_S = 0.56, 0.69
_BASELINE_S = (0.1, 0.06)
"""Before the R peak: in the PR segment, at any usual width of the QRS."""
_ENOUGH_FS = 180
_SMOOTHING_S = 0.0033  # halves the power at 40 Hz
_NOISIEST_MV, _FLATTEST_MV = 0.025, 0.05
_CLEAR_T = 5
"""The least height of a T wave whose end is trusted, in standard errors."""


@dataclass(frozen=True)
class AveragedBeat:
    """Of ten normal beats. A value is None where its wave cannot be seen."""

    time_s: float
    """Of the first of them."""
    rr_ms: float
    pr_ms: float | None
    """Never in AF or in AV block."""
    qrs_ms: float | None
    qt_ms: float | None
    qtc_ms: float | None
    """By Bazett's formula."""
    qtc_fridericia_ms: float | None
    st_mv: dict[str, float | None]
    """By lead: 60 ms after the QRS, against the level before it."""


def averaged_beats(
    recording: Recording, reading: Reading, episodes: Sequence[Episode], models: Models
) -> list[AveragedBeat]:
    """One for every 30 s, or at most 144, in the periods that have normal beats."""
    rows = _chosen_beats(reading, episodes)
    if not len(rows):
        return []
    leads, step = telling_leads(recording.leads), max(int(recording.fs // _ENOUGH_FS), 1)
    fs = recording.fs / step
    waves = np.array([_waves(recording, times, leads, step) for times in reading.times[rows]])
    means, errors = _means(waves, fs)
    found = delineate_averages(means, fs, round(_BEFORE_S * fs), models["waves"])
    levels = np.where(recording.calibrated, _st_levels(means, errors, fs, found), np.nan)
    qt_ms = _qt_ms(means, errors, fs, found, reading.intervals[rows + 1])

    rr_s = reading.intervals[rows].mean(axis=1)
    no_pr = within(reading.times[rows], spans_of_kind(episodes, "av_block"))
    no_pr |= reading.beats["af"][rows]
    intervals = {
        "pr_ms": np.where(no_pr.any(axis=1), np.nan, found.pr_ms),
        "qrs_ms": found.qrs_ms,
        "qt_ms": qt_ms,
        "qtc_ms": bazett(qt_ms, rr_s),
        "qtc_fridericia_ms": fridericia(qt_ms, rr_s),
    }
    rounded = np.column_stack(list(intervals.values())).round()
    names = [recording.leads[lead] for lead in leads]
    return [
        AveragedBeat(
            time_s=float(reading.times[rows[at, 0]]),
            rr_ms=round(1000 * float(rr_s[at])),
            **dict(zip(intervals, _known(rounded[at]), strict=True)),
            st_mv=dict(zip(names, _known(levels[at].round(3)), strict=True)),
        )
        for at in np.flatnonzero(means.any(axis=(1, 2)))
    ]


def period_s(duration_s: float) -> float:
    return max(duration_s / _MOST_AVERAGES, _SHORTEST_PERIOD_S)


def _chosen_beats(reading: Reading, episodes: Sequence[Episode]) -> Array:
    """For each period, the rows of its ten cleanest beats in a row that lie between normal ones."""
    normal = (reading.labels == "N") & ~np.isnan(reading.intervals)
    normal &= ~within(reading.times, spans_of_kind(episodes, "wide_complex_tachycardia"))
    rows = 1 + np.flatnonzero(normal[:-2] & normal[1:-1] & normal[2:])
    if len(rows) < N_AVERAGED:
        return np.empty((0, N_AVERAGED), int)
    starts, ends = reading.times[rows[: 1 - N_AVERAGED]], reading.times[rows[N_AVERAGED - 1 :]]
    quality = np.convolve(
        np.nan_to_num(reading.beats["quality"][rows]), np.ones(N_AVERAGED), "valid"
    )
    quality[ends - starts > _LONGEST_SPAN_S] = -1
    bounds = np.searchsorted(starts, edges_every(period_s(reading.duration_s), reading.duration_s))
    best = np.array([a + quality[a:b].argmax() for a, b in pairwise(bounds) if a < b])
    return np.asarray(rows[best[quality[best] >= 0, None] + np.arange(N_AVERAGED)])


def _waves(recording: Recording, times: Array, leads: list[int], step: int) -> Array:
    """`(leads, beats, time)` at a `step`-th of the rate, levelled from one PR segment to the next.

    A high-pass filter would be simpler, but it shifts the ST level.
    """
    first = max(round((times[0] - 1) * recording.fs), 0)
    samples = recording.read(first, round((times[-1] + 1) * recording.fs))[:, leads].T
    samples = samples[:, : samples.shape[1] // step * step]
    samples = samples.reshape(len(leads), -1, step).mean(axis=2)
    fs = recording.fs / step
    peaks = np.round((times * recording.fs - first - (step - 1) / 2) / step).astype(int)
    around = peaks[:, None] + np.arange(-round(_BEFORE_S * fs), round(_AFTER_S * fs))
    level = peaks[:, None] - np.arange(round(_BASELINE_S[1] * fs), round(_BASELINE_S[0] * fs) + 1)
    knots = samples.take(level, axis=1, mode="clip").mean(axis=2)
    baselines = [np.interp(around, level.mean(axis=1), lead) for lead in knots]
    return np.asarray(samples.take(around, axis=1, mode="clip") - baselines, np.float32)


def _means(waves: Array, fs: float) -> tuple[Array, Array]:
    """The mean of the middle six beats, and its standard error. A lead with a gap becomes flat."""
    is_whole = np.isfinite(waves).all(axis=(2, 3), keepdims=True)
    waves = np.sort(np.where(is_whole, waves, 0), axis=2)
    means = gaussian_filter1d(waves[:, :, 2:-2].mean(axis=2), _SMOOTHING_S * fs)
    return means, waves.std(axis=2) / np.sqrt(N_AVERAGED)


def _st_levels(means: Array, errors: Array, fs: float, found: Boundaries) -> Array:
    """NaN in a lead that is flat, or whose ST segment is unsteady from beat to beat."""
    r_index = round(_BEFORE_S * fs)
    error = level_at(errors, fs, r_index, found.qrs_off[:, None] + [0.04, 0.06, 0.08])
    is_clean = (error < _NOISIEST_MV) & (np.ptp(means, axis=2) > _FLATTEST_MV)
    return np.where(is_clean, st_level(means, fs, r_index, found), np.nan)


def _qt_ms(means: Array, errors: Array, fs: float, found: Boundaries, following: Array) -> Array:
    """NaN unless the T wave stands clear of the noise in a lead, and ends before the next QRS.

    `following` are the intervals after the beats. The mean leaves out the shortest two.
    """
    r_index, slope = round(_BEFORE_S * fs), np.linspace(found.t_peak, found.t_off, 8, axis=1)
    peak, end = (level_at(means, fs, r_index, slope[:, [at]]) for at in (0, -1))
    is_clear = np.abs(peak - end) > _CLEAR_T * level_at(errors, fs, r_index, slope)
    is_over = found.t_off < np.sort(following, axis=1)[:, 2] - _BASELINE_S[1]
    return np.where(is_clear.any(axis=1) & is_over, found.qt_ms, np.nan)


def _known(values: Array) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]
