"""Which records of the public databases train the shipped models, validate them and test them.

A record's side follows from its name, so a whole download and any part of it are split alike.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from heartread.errors import InputError

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")

# DS1 of de Chazal et al. (2004) without 201, who is also 202, and with two of the paced patients.
MITDB_TRAIN = (
    *("101", "106", "108", "109", "112", "114", "115", "116", "118", "119", "122", "124"),
    *("203", "205", "207", "208", "209", "215", "220", "223", "230", "102", "107"),
)
DS2 = (
    *("100", "103", "105", "111", "113", "117", "121", "123", "200", "202", "210"),
    *("212", "213", "214", "219", "221", "222", "228", "231", "232", "233", "234"),
)
MITDB_TEST = (*DS2, "104", "217")
RECORD_SETS = {"ds2": DS2, "ds2-paced": MITDB_TEST}
PTBXL_TRAIN_FOLDS = range(1, 9)
PTBXL_VALIDATION_FOLD = 9
PTBXL_TEST_FOLD = 10
CHALLENGE2017_TRAIN = range(1, 1501)
CHALLENGE2017_VALIDATION = range(1501, 1801)
CHALLENGE2017_TEST = range(1801, 2401)
NOISE_TRAIN_S = 900
"""The noise records augment training up to here; the rest of them is for testing."""

CHAPMAN_COPIES = {5900: 2989}
"""Records that repeat another."""

_CHAPMAN_RECORDS = 10646
_LTAFDB_VALIDATION = (0, 8, 15, 24, 33, 42, 49, 58, 69, 104, 113, 119, 200, 206)
_QTDB_VALIDATION = (34, 42, 50, 307, 16420, 17152)
_CHALLENGE2014_TEST = (1019, 1043, 1376, 1686, 1900, 2327, 2812, 2850, 2907, 41173, 41778)
_CHALLENGE2014_VALIDATION = (1022, 1071, 1447, 1522, 1565, 1742, 1954, 2041, 2397, 2879)


def _side(*, test: bool = False, validation: bool = False) -> Split:
    return "test" if test else "validation" if validation else "train"


def _mitdb(number: int) -> Split | None:
    if str(number) in MITDB_TEST:
        return "test"
    return "train" if str(number) in MITDB_TRAIN else None


def _challenge2015(number: int) -> Split:
    return _side(test=number % 9 in (1, 2), validation=number % 9 in (3, 4))


def _challenge2017(number: int) -> Split | None:
    if number >= CHALLENGE2017_TEST.stop:
        return None
    return _side(test=number in CHALLENGE2017_TEST, validation=number in CHALLENGE2017_VALIDATION)


# Each database's record names, whose first group is a number, and the side for that number.
_RULES: dict[str, tuple[str, Callable[[int], Split | None]]] = {
    "mitdb": (r"([12]\d\d)", _mitdb),  # it has too few patients of each kind to spare any
    "pwave": (r"([12]\d\d)", lambda n: "validation" if n in (122, 223) else _mitdb(n)),
    "svdb": (r"(8\d\d)", lambda n: _side(validation=n % 4 == 1)),
    "cudb": (r"cu(\d\d)", lambda n: _side(validation=n % 5 == 0)),
    "vfdb": (
        r"([46]\d\d)",
        lambda n: _side(test=n in (419, 425, 602, 612), validation=n in (422, 429, 614)),
    ),
    "ltafdb": (r"(\d{2,3})", lambda n: _side(validation=n in _LTAFDB_VALIDATION)),
    "afdb": (r"(0\d{4})", lambda _: "test"),
    # Records 2k - 1 and 2k are one patient's.
    "afpdb": (r"[np](\d\d)c?", lambda n: _side(validation=(n + 1) // 2 % 4 == 0)),
    "vitaldb": (r"Annotation_file_(\d+)", lambda n: _side(validation=n % 4 == 0)),
    "ludb": (r"(\d{1,3})", lambda n: _side(test=n % 4 == 1, validation=n % 8 == 2)),
    "qtdb": (r"sele?(\d+)", lambda n: _side(validation=n in _QTDB_VALIDATION)),
    "challenge2011": (r"(\d{7})", lambda n: _side(test=n % 3 == 0, validation=n % 6 == 1)),
    "challenge2014": (
        r"(\d{4,5})",
        lambda n: _side(test=n in _CHALLENGE2014_TEST, validation=n in _CHALLENGE2014_VALIDATION),
    ),
    "challenge2015": (r"[abftv](\d{3})[ls]", _challenge2015),
    "not-ecg": (r"[abftv](\d{3})[ls]_\w+", _challenge2015),
    "challenge2017": (r"A(\d{5})", _challenge2017),
}
SPLIT_BY_NAME = tuple(_RULES)
"""The databases that `split_of` knows. PTB-XL and Chapman are split by their own loaders."""


def is_record_name(database: str, name: str) -> bool:
    return re.fullmatch(_RULES[database][0], name) is not None


def split_of(database: str, name: str) -> Split | None:
    """The side of the record `name`. None for a record that is never used.

    >>> split_of("vfdb", "419"), split_of("mitdb", "201")
    ('test', None)
    """
    pattern, rule = _RULES[database]
    if not (named := re.fullmatch(pattern, name)):
        return None
    if database == "qtdb" and name.startswith("sele"):
        return "test"
    if database == "qtdb" and excerpt_of(name):
        return None
    return rule(int(named[1]))


def excerpt_of(qtdb_name: str) -> str | None:
    """The MIT-BIH patient, as `database/id`, from whose record this one of qtdb was cut."""
    number = qtdb_name.removeprefix("sel")
    return next((f"{db}/{number}" for db in ("mitdb", "svdb") if is_record_name(db, number)), None)


def chapman_patient(name: str) -> int | None:
    """The patient of a record such as JS00012. None for Ningbo's, which PhysioNet ships beside."""
    named = re.fullmatch(r"JS(\d{5})", name)
    if not named or int(named[1]) > _CHAPMAN_RECORDS:
        return None
    return CHAPMAN_COPIES.get(int(named[1]), int(named[1]))


def chapman_split(patient: int) -> Split:
    """By number, so that both layouts, and any part of them, are split alike."""
    return _side(test=patient % 10 in (0, 1), validation=patient % 10 == 2)


def database_folder(root: Path, database: str) -> Path:
    folder = root / database
    if not folder.is_dir():
        raise InputError(
            f"{folder}: no such folder. Download it with: heartread data {database} --out {root}"
        )
    return folder
