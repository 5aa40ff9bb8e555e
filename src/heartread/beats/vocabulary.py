"""The kinds of beat that the classifier tells apart, and their names in EC57 and WFDB."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    label: str
    """The ANSI/AAMI EC57 class."""
    type: str
    """The finer seven-way type; empty where none fits."""
    symbol: str
    """The WFDB annotation code that is written for it."""


KINDS = (
    Kind("normal", "N", "N", "N"),
    Kind("left_block", "N", "L", "L"),
    Kind("right_block", "N", "R", "R"),
    Kind("atrial", "S", "A", "A"),
    Kind("junctional", "S", "", "S"),
    Kind("ventricular", "V", "V", "V"),
    Kind("ventricular_escape", "V", "", "E"),
    Kind("fusion", "F", "F", "F"),
    Kind("paced", "Q", "P", "/"),
    Kind("paced_fusion", "Q", "", "f"),
    Kind("artefact", "", "", ""),
)
KIND_NAMES = tuple(kind.name for kind in KINDS)
LABELS = ("N", "S", "V", "F", "Q")
TYPES = ("N", "L", "R", "A", "V", "F", "P")
TYPE_OF_SYMBOL = {kind.symbol: kind.type for kind in KINDS if kind.type}
LABEL_MEANINGS = {
    "N": "normal or bundle branch block",
    "S": "supraventricular ectopic",
    "V": "ventricular ectopic",
    "F": "fusion of ventricular and normal",
    "Q": "paced",
}


def kind_set(*names: str) -> int:
    """Kinds as a bit set: a training target that any one of them satisfies."""
    return sum(1 << KIND_NAMES.index(name) for name in names)


CONDUCTED = kind_set("normal", "left_block", "right_block")
SUPRAVENTRICULAR = kind_set("atrial", "junctional")
ANY_BEAT = kind_set(*KIND_NAMES) - kind_set("artefact")
KINDS_OF_SYMBOL = {
    **{kind.symbol: kind_set(kind.name) for kind in KINDS if kind.symbol},
    "B": kind_set("left_block", "right_block"),
    "a": kind_set("atrial"),
    "S": SUPRAVENTRICULAR,
    **dict.fromkeys("Jjen", kind_set("junctional")),
    "r": kind_set("ventricular"),
    **dict.fromkeys("Q?", ANY_BEAT),
}
