"""The PhysioNet Challenge 2011: twelve-lead ECGs taken by lay people, graded for quality."""

from functools import cache
from pathlib import Path

from heartread.formats import blamed_on

ACCEPTABLE, UNACCEPTABLE = "RECORDS-acceptable", "RECORDS-unacceptable"


def is_acceptable(header: Path) -> bool | None:
    """As the Challenge's graders judged it. None for the few on which they could not agree."""
    if header.stem in _listed(header.with_name(ACCEPTABLE)):
        return True
    return False if header.stem in _listed(header.with_name(UNACCEPTABLE)) else None


@cache
def _listed(file: Path) -> frozenset[str]:
    with blamed_on(file):
        return frozenset(file.read_text("ascii").split())
