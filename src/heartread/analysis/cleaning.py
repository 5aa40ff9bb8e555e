"""The signal without baseline wander, mains hum and muscle noise, and its beats as one array."""

from collections.abc import Iterator

import numpy as np

from heartread.arrays import Array
from heartread.recording import Recording
from heartread.signal.resting import band_pass

_MARGIN_S = 8  # by then the high-pass has forgotten where it began
_VALUES_AT_ONCE = 2_000_000
_QRS_REACH_S = 0.06


def cleaned(recording: Recording, start: int, stop: int) -> Array:
    """Samples `start` to `stop` as `(time, leads)`, filtered without delay. NaN stays NaN."""
    result = np.full((stop - start, len(recording.leads)), np.nan, np.float32)
    size = _piece_size(recording)
    for at in range(max(start, 0), min(stop, recording.n_samples), size):
        piece = _filtered(recording, at, min(at + size, stop, recording.n_samples))
        result[at - start :][: len(piece)] = piece
    return result


def beat_array(recording: Recording, samples: Array, before: int, after: int) -> Array:
    """`(beats, before + after, leads)` of the cleaned signal around each of sorted `samples`."""
    empty = np.empty((0, before + after, len(recording.leads)), np.float32)
    return np.concatenate([empty, *_beats_by_piece(recording, samples, before, after)])


def qrs_sizes(recording: Recording, samples: Array) -> Array:
    """`(beats, leads)` standard deviations, which unlike peaks hardly depend on the sampling."""
    reach = round(_QRS_REACH_S * recording.fs)
    sizes = (beats.std(axis=1) for beats in _beats_by_piece(recording, samples, reach, reach + 1))
    return np.concatenate([np.empty((0, len(recording.leads))), *sizes])


def _beats_by_piece(
    recording: Recording, samples: Array, before: int, after: int
) -> Iterator[Array]:
    breaks = np.flatnonzero(np.diff(samples // _piece_size(recording))) + 1
    for group in np.split(samples, breaks) if len(samples) else ():
        signal = cleaned(recording, int(group[0]) - before, int(group[-1]) + after)
        yield signal[(group - group[0])[:, None] + np.arange(before + after)]


def _piece_size(recording: Recording) -> int:
    return max(_VALUES_AT_ONCE // len(recording.leads), round(4 * _MARGIN_S * recording.fs))


def _filtered(recording: Recording, start: int, stop: int) -> Array:
    margin = round(_MARGIN_S * recording.fs)
    samples = recording.read(start - margin, stop + margin)
    filtered = band_pass(samples.T, recording.fs, recording.fs).T
    filtered[~np.isfinite(samples)] = np.nan
    return np.asarray(filtered[min(margin, start) :][: stop - start])
