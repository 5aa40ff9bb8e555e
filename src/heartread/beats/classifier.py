"""The label stage for the beat classifier, which judges each beat among its neighbours."""

from collections.abc import Callable, Sequence

import numpy as np

from heartread.arrays import Array
from heartread.beats import repeats
from heartread.beats.detector import classifier_cues
from heartread.beats.graphs import run_graph
from heartread.beats.labels import LOGITS, SCORED, Attribution, unscored
from heartread.beats.qrs import DETECTION, beat_dtype
from heartread.models import Model
from heartread.signal.beat_windows import BEFORE, surrounding_intervals
from heartread.signal.sequences import (
    ABSENT,
    MEMORY_SPAN,
    N_MEMORY,
    N_NEIGHBOURS,
    N_SLOTS,
    sequence_indices,
    sequence_inputs,
)
from heartread.signal.windows import SlidingWindow

# A block of beats is labelled from one sequence, whose other neighbours are context.
_BLOCK, _BEFORE_BLOCK = 80, 8
_LIVE_BLOCK, _BEFORE_LIVE_BLOCK = 32, 48  # with few beats after a block, more come before it
# The blocks of a chapter are laid out together. Its first beat is always one that is judged.
_CHAPTER = 3 * _BLOCK * repeats.ONE_IN
_BEFORE_CHAPTER = (MEMORY_SPAN // repeats.ONE_IN + _BEFORE_BLOCK + 2) * repeats.ONE_IN
_AFTER_CHAPTER = N_NEIGHBOURS * repeats.ONE_IN
_LEADS_PER_RUN = 8  # more sequences at once would spill out of the processor's cache
_LOGITS = LOGITS.names or ()
_REASONS = ("attention", "lead_weight", "activation")
_Rows = tuple[Array, Array, Array, Array]


def _rows(beats: Array) -> _Rows:
    """What the classifier takes of each beat, for files, live signal and evidence alike."""
    intervals = surrounding_intervals(beats["interval"])
    return beats["wave"], intervals, beats["timing_af"], classifier_cues(beats)


class SequenceStage:
    """A beat amid repeats takes the logits of the last one that was judged.

    A `live` stage judges every beat. It waits for no later one, and sees only the provisional ones.
    """

    def __init__(self, model: Model, leads: Sequence[int], live: bool = False) -> None:
        self._model, self._leads, self._live = model, leads, live
        self._block = _LIVE_BLOCK if live else _BLOCK
        self._before_block = _BEFORE_LIVE_BLOCK if live else _BEFORE_BLOCK
        self._windows = self._new_windows()

    def _new_windows(self) -> SlidingWindow:
        if self._live:
            return SlidingWindow(_BEFORE_CHAPTER, 0)
        return SlidingWindow(_BEFORE_CHAPTER, _AFTER_CHAPTER, _CHAPTER)

    def observe(self, samples: Array, times: Array, detected_until_s: float) -> None:
        """The beats bring their own waveforms."""

    def push(self, beats: Array, provisional: Array, last: bool = False) -> Array:
        window = self._windows.push(beats, last, provisional)
        if last:
            self._windows = self._new_windows()
        if window is None:
            return np.empty(0, SCORED)
        chapters = [
            self._scored(window.data, start, min(start + _CHAPTER, window.stop))
            for start in range(window.start, window.stop, _CHAPTER)
        ]
        return np.concatenate(chapters)

    def _scored(self, beats: Array, start: int, stop: int) -> Array:
        seen, slots, places = self._plan(beats, start, stop)
        rows, size = _rows(beats[seen]), max(_LEADS_PER_RUN // len(self._leads), 1)
        batches = [
            self._run(_LOGITS, rows, slots[at : at + size]) for at in range(0, len(slots), size)
        ]
        scored = unscored(beats[start:stop])
        for name in batches[0]:
            scored[name] = np.concatenate([batch[name] for batch in batches])[places]
        return scored

    def attribute(
        self, detections: Array, index: int, waves_at: Callable[[Array], Array]
    ) -> Attribution:
        start = index // _CHAPTER * _CHAPTER
        seen, sequences, places = self._plan(detections, start, index + 1)
        slots, own_slot = sequences[places[0][-1]], places[1][-1]
        present, nearby = slots != ABSENT, detections[seen]
        waves = waves_at(nearby["time"][slots[present]])
        beats = np.zeros(len(nearby), beat_dtype(waves.shape[1]))
        beats[list(DETECTION.names or ())] = nearby
        beats["wave"][slots[present]] = waves
        outputs = self._run((*_LOGITS, *_REASONS), _rows(beats), slots[None])
        own = {name: values[0, own_slot] for name, values in outputs.items()}
        others = present & (slots != slots[own_slot]) & (seen.start + slots != index)
        return Attribution(own, seen.start + slots[others], own["attention"][others])

    def _plan(
        self, beats: Array, start: int, stop: int
    ) -> tuple[slice, Array, tuple[Array, Array]]:
        """The beats that a chapter sees, its sequences of those, and where each label is found."""
        first = max(start - _BEFORE_CHAPTER, 0)
        seen = slice(first, min(start + _CHAPTER + _AFTER_CHAPTER, len(beats)))
        judged = np.arange(seen.stop - first)
        if not self._live and len(judged) > N_SLOTS:
            judged = repeats.to_judge(beats[seen])
        places = np.searchsorted(judged, np.arange(start, stop) - first, side="right") - 1
        blocks, in_block = np.divmod(places - places[0], self._block)
        firsts = places[0] - self._before_block + self._block * np.arange(blocks[-1] + 1)
        slots = sequence_indices(firsts, judged)
        return seen, slots, (blocks, N_MEMORY + self._before_block + in_block)

    def _leads_to_read(self, waves: Array) -> Sequence[int]:
        """The distinct ones, unless a beat lacks one of those."""
        working = waves[..., BEFORE] != 0
        complete = working[..., self._leads].all(axis=-1) | ~working.any(axis=-1)
        return self._leads if complete.all() else range(waves.shape[2])

    def _run(self, outputs: Sequence[str], rows: _Rows, slots: Array) -> dict[str, Array]:
        """The graph's `outputs` as `(batch, N_SLOTS, ...)`, for the beats in `slots`."""
        # Empty slots change nothing, but for the one next to a beat.
        filled = np.flatnonzero((slots != ABSENT).any(axis=0))
        used = slice(max(filled[0] - 1, 0), min(filled[-1] + 2, N_SLOTS))
        inputs = sequence_inputs(*rows, slots[:, used]) | {"places": np.arange(N_SLOTS)[used]}
        n_leads, leads = inputs["waves"].shape[2], self._leads_to_read(inputs["waves"])
        inputs["waves"] = inputs["waves"].take(leads, axis=2)
        results = {}
        for name, values in run_graph(self._model, outputs, inputs).items():
            if name == "attention":
                values = np.pad(values, [(0, 0), (0, 0), (used.start, N_SLOTS - used.stop)])
            elif name in _REASONS:  # by lead, and none for one that was not read
                by_lead = np.zeros((*values.shape[:2], n_leads, *values.shape[3:]), np.float32)
                by_lead[:, :, leads] = values
                values = by_lead
            results[name] = np.zeros((len(slots), N_SLOTS, *values.shape[2:]), np.float32)
            results[name][:, used] = values
        return results
