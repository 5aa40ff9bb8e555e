"""The beats that the classifier sees together: neighbours, and a memory of earlier ones."""

import numpy as np

from heartread.arrays import Array

N_MEMORY, N_NEIGHBOURS = 32, 96
N_SLOTS = N_MEMORY + N_NEIGHBOURS
MEMORY_SPAN = 512
"""The memory samples this many beats, so that a long run is still seen against the usual beat."""
ABSENT = -1
# Golden-ratio steps, since even ones would keep landing on the same beat of a bigeminy.
_SHARES_BACK = np.sort(np.arange(1, N_MEMORY + 1) * 0.618034 % 1)[::-1]
_STEPS_BACK = np.arange(N_MEMORY)[::-1]


def sequence_indices(first: int | Array, judged: Array) -> Array:
    """The beat in each slot, or ABSENT, with a row for each of `first` if that is an array.

    The neighbours are those of the `judged` beats from place `first` on, which may be negative.
    """
    places = np.add.outer(first, np.arange(N_NEIGHBOURS))
    inside = (places >= 0) & (places < len(judged))
    neighbours = np.where(inside, judged.take(places, mode="clip"), ABSENT)
    n_earlier = neighbours[..., :1].clip(0, MEMORY_SPAN)
    back = np.where(n_earlier > N_MEMORY, (_SHARES_BACK * n_earlier).astype(int), _STEPS_BACK)
    memory = np.maximum(neighbours[..., :1] - 1 - back, ABSENT)
    return np.concatenate([memory, neighbours], axis=-1)


def sequence_inputs(
    waves: Array, intervals: Array, af: Array, cues: Array, indices: Array
) -> dict[str, Array]:
    """The classifier's inputs for the slots `indices`, from arrays with a row for each beat."""
    present = indices != ABSENT
    return {
        "waves": np.multiply(waves[indices], present[..., None, None], dtype=np.float32),
        "intervals": np.where(present[..., None], intervals[indices], np.float32(np.nan)),
        "timing_af": af[indices] * present,
        "cues": np.where(present[..., None], cues[indices], np.float32(np.nan)),
    }
