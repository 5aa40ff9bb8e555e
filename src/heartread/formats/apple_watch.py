"""Apple Watch exports. Their words follow the phone's language, but their layout does not.

Rows of a key and a value end with the rate; after a blank come the lead and the unit.
"""

import re
from dataclasses import replace

from heartread.formats.channels import Channel
from heartread.formats.table_layout import Layout

_DEVICE = re.compile(r"[,;\t]\"?Watch\d+,\d+")
_ROW = r"[^,;\t\n]+[,;\t] ?\"?"
_ENDING = re.compile(
    rf"^{_ROW}(?P<fs>\d{{3}}(?:[.,]\d+)?)[^\d\n]*\n\W*\n{_ROW}[^\n]*\n{_ROW}(?P<units>[^\d\n]+)\W*\Z",
    re.MULTILINE,
)
_MOST_ROWS = 30


def described(layout: Layout, above: list[str]) -> Layout:
    """`layout` with the lead, unit and rate, if the lines above the samples are a watch's."""
    if len(above) > _MOST_ROWS or sum(layout.has_numbers) != 1 or not layout.has_numbers[0]:
        return layout
    title = "\n".join(line[:200] for line in above)
    ending = _ENDING.search(title)
    if not ending or not _DEVICE.search(title):
        return layout
    fs = float(ending["fs"].replace(",", "."))
    return replace(layout, columns=[Channel("I", "uV"), *layout.columns[1:]], fs=fs)
