"""MIT-BIH as ten-second windows, each with the rhythm that fills most of it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heartread.datasets.annotated import Reference, annotated_headers, read_reference
from heartread.datasets.labelled import Labelled, LabelledEcg, Split
from heartread.datasets.splits import MITDB_TEST, MITDB_TRAIN
from heartread.formats import read
from heartread.signal.resting import STRIP_S

# The rhythms that occur at length in both the training and the test patients.
_CLASSES = {
    "(N": "statement/SR",
    "(SBR": "statement/SR",
    "(AFIB": "statement/AFIB",
    "(AFL": "statement/AFIB",
    "(B": "statement/BIGU",
    "(T": "statement/BIGU",
    "(P": "statement/PACE",
}
_MOST = 0.7


def read_rhythm_windows(folder: Path) -> Labelled:
    """Flutter counts as AFIB and trigeminy as BIGU. No patient can be spared for validation."""
    splits: dict[Split, tuple[str, ...]] = {"train": MITDB_TRAIN, "test": MITDB_TEST}
    examples = tuple(
        example
        for split, names in splits.items()
        for header in annotated_headers(folder, names)
        for example in _windows(read_reference(header), split)
    )
    return Labelled("mitdb", tuple(dict.fromkeys(_CLASSES.values())), True, examples)


def _windows(reference: Reference, split: Split) -> Iterator[LabelledEcg]:
    recording = read(reference.header)
    stand_ins = tuple("II" if lead == "MLII" else lead for lead in recording.leads)
    classes = np.array([_CLASSES.get(rhythm, "") for rhythm in reference.rhythms])
    for window in range(int(recording.duration_s // STRIP_S)):
        inside = classes[reference.times // STRIP_S == window]
        for label in set(inside.tolist()) - {""}:
            if np.mean(inside == label) >= _MOST:
                yield LabelledEcg(
                    reference.header,
                    reference.name,
                    frozenset([label]),
                    split,
                    start_s=window * STRIP_S,
                    stand_ins=stand_ins,
                )
