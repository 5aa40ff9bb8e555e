"""Lead names: their usual spelling, and telling ECG channels from others."""

import re
from collections.abc import Sequence
from functools import lru_cache

TWELVE = ("I", "II", "III", "aVR", "aVL", "aVF", "V1", "V2", "V3", "V4", "V5", "V6")
_OTHERS = (
    *("MLI", "MLII", "MLIII", "V", "V7", "V8", "V9", "V3R", "V4R", "V5R", "V6R", "Vx", "Vy", "Vz"),
    *("MCL", "MCL1", "MCL6", "CM2", "CM4", "CM5", "CC5", "ML2", "ML5", "MV1", "MV2", "MV5"),
)
_SPELLING = {name.lower(): name for name in TWELVE + _OTHERS} | {"avrneg": "aVR", "negavr": "aVR"}
_ECG_WORD = re.compile(r"e[ck]g|electrocardio|\blead|ableitung", re.IGNORECASE)
_FILLER = re.compile(r"mdc|e[ck]g|lead|ableitung|[\W_]", re.IGNORECASE)
# A minus sign, as in `-aVR` or `Lead -aVR`, and not the hyphen of `ECG-II` or `ECG - II`.
_INVERTED = re.compile(r"^\W?[-\u2212\u2013] ?\w|[\s_(][-\u2212\u2013]\)?avr|neg", re.IGNORECASE)
_OTHER_SIGNAL = re.compile(
    r"e[eom]g|egg|gsr|ppg|pleth|resp|breath|flow|thor|abd|snor|s[ap]o2|co2|gyr|puls"
    r"|(?<!com)press|(?<!at)temp|(?<!filter)eda|acc|annot|marker|event|status|trig|label|quality"
    r"|peak|rate(?!d)|(?<![a-z])(?:[an]?bp|nibp|art|pap|cvp|icp|hr|bpm|rr|ibi|off)(?![a-z])",
    re.IGNORECASE,
)
_BOOKKEEPING = re.compile(
    r"time|date|sample|index|count(?!s)|(?<![a-z])(?:seq|id)(?![a-z])", re.IGNORECASE
)


@lru_cache(maxsize=1024)
def usual_spelling(name: str) -> str:
    """`aVR` for `AVR`, `ECG lead avr` or `-aVR`; a name that is no known lead is kept."""
    return _SPELLING.get(_FILLER.sub("", name).lower(), name.strip())


def polarity(name: str) -> int:
    """-1 where the samples must be turned over to be the lead that `usual_spelling` gives."""
    return -1 if _INVERTED.search(name.strip()) and is_known_lead(name) else 1


def telling_leads(leads: Sequence[str], most: int = 3) -> list[int]:
    """The few leads that stand for all, where beats are drawn or compared."""
    by_preference = sorted(range(len(leads)), key=lambda at: leads[at] not in ("II", "V1", "V5"))
    return sorted(by_preference[:most])


def distinct_leads(leads: Sequence[str]) -> list[int]:
    """All but the augmented limb leads, where I, II and III say all that those could."""
    implied = TWELVE[3:6] if {*TWELVE[:3]} <= {*leads} else ()
    return [at for at, name in enumerate(leads) if name not in implied]


def names_other_signal(name: str) -> bool:
    return bool(_OTHER_SIGNAL.search(name))


def names_bookkeeping(name: str) -> bool:
    """Such as `Sample`, which may number the samples or hold them: only its values tell."""
    return bool(_BOOKKEEPING.search(name))


def is_known_lead(name: str) -> bool:
    return usual_spelling(name).lower() in _SPELLING


def names_ecg(name: str) -> bool:
    return is_known_lead(name) or (bool(_ECG_WORD.search(name)) and not names_other_signal(name))
