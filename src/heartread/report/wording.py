"""Times, numbers and names in plain words, for the terminal and the pages."""

import datetime
import re
from collections.abc import Sequence

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array, spread, within
from heartread.beats.families import MIXED, Family
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KIND_NAMES
from heartread.diagnosis.measurements import Measurements
from heartread.rhythm.episodes import (
    Category,
    Episode,
    EpisodeKind,
    spans_of_kind,
)
from heartread.rhythm.periods import DAY_S, seconds_after_midnight

BEAT_NAMES = {
    "N": "Normal",
    "S": "Supraventricular",
    "V": "Ventricular",
    "F": "Fusion",
    "Q": "Paced",
}
_BEATS_NAMED_BY = 500
_BEATS_IN: dict[EpisodeKind, str] = {
    "bundle_branch_block": "Bundle branch block",
    "av_block": "During AV block",
    "af": "Conducted in AF",
}
_BLOCK_NAMES = {
    KIND_NAMES.index("left_block"): "Left bundle branch block",
    KIND_NAMES.index("right_block"): "Right bundle branch block",
}


class Clock:
    """Times of day if the file gives its start, and else times from the start. Never the date."""

    def __init__(self, start: datetime.datetime | datetime.time | None, duration_s: float) -> None:
        self.is_time_of_day = start is not None
        self.start_s = 0 if start is None else seconds_after_midnight(start)
        self.counts_days = duration_s > DAY_S or (self.start_s + duration_s > DAY_S + 3600)

    @classmethod
    def of(cls, analysis: Analysis) -> Clock:
        return cls(analysis.recording.start, analysis.recording.duration_s)

    def __call__(self, time_s: float, seconds: bool = True) -> str:
        return f"{self.time(time_s, seconds)} {self.day(time_s)}".strip()

    def time(self, time_s: float, seconds: bool = True) -> str:
        day, rest = divmod(int(self.start_s + time_s), DAY_S)
        hour = rest // 3600 if self.is_time_of_day else 24 * day + rest // 3600
        minute = f"{hour:0{1 + self.is_time_of_day}}:{rest // 60 % 60:02}"
        return minute + f":{rest % 60:02}" * seconds

    def day(self, time_s: float) -> str:
        """Empty where the time alone is clear."""
        day = int(self.start_s + time_s) // DAY_S + 1
        return f"day {day}" if self.is_time_of_day and self.counts_days else ""


def episode_size(episode: Episode) -> str:
    size, category = duration(episode.duration_s), episode.category
    if category.form == "cycles":
        return f"{episode.n_beats} cycles in {size}"
    if category.form == "couplet":
        return f"2 beats {1000 * episode.duration_s:.0f} ms apart"
    if episode.n_beats and category.form == "run":
        size = f"{episode.n_beats:,} beats" + f" in {size}" * (episode.duration_s >= 10)
    if episode.rate_bpm:
        # One strip shows only a part of a long episode, where the rate may differ.
        size += f" at {'a mean of ' * (episode.duration_s >= 10)}{episode.rate_bpm:.0f} a minute"
    cause = f", {episode.cause}" if episode.cause and not category.is_finding else ""
    return size + cause


def category_name(category: Category, doubtful: bool) -> str:
    """A category that is doubtful by its nature says so in its own name."""
    if not doubtful or category.doubtful:
        return category.name
    return f"Possible {in_sentence(category.name)}"


def in_sentence(name: str) -> str:
    return name[0].lower() + name[1:]


def beats_name(reading: Reading, rows: Array, episodes: Sequence[Episode]) -> str:
    """What most of these beats of one label are. Not every beat with the label N is normal."""
    label, rows = reading.labels[rows[0]], spread(rows, _BEATS_NAMED_BY)
    if label != "N":
        return BEAT_NAMES[label]

    def are_in(kind: EpisodeKind) -> bool:
        return bool(within(reading.times[rows], spans_of_kind(episodes, kind)).mean() > 0.5)

    if are_in("wide_complex_tachycardia"):
        return "Wide, of uncertain origin"
    if side := _BLOCK_NAMES.get(int(np.bincount(reading.beats["kind"][rows]).argmax())):
        return side
    return next((name for kind, name in _BEATS_IN.items() if are_in(kind)), "Normal")


def family_name(family: Family, reading: Reading, episodes: Sequence[Episode]) -> str:
    name = beats_name(reading, family.members, episodes)
    return f"{name}, {shape_name(None if family.shape == MIXED else family.shape + 1)}"


def shape_name(number: int | None) -> str:
    return f"shape {number}" if number else "mixed shapes"


def without_hints(warning: str) -> str:
    """Without the sentences that name an option or argument, which a page's reader cannot type."""
    sentences = re.split(r"(?<=\.) (?=[A-Z])", warning)
    first, *others = sentences  # the first says what is wrong, and is never lost
    return " ".join([first, *(s for s in others if not re.search(r"(?<![\w-])--[a-z]|`", s))])


def share(fraction: float) -> str:
    """So that a little is never shown as none, nor nearly all as all."""
    if 0.9995 <= fraction < 1 - 1e-6:
        return "over 99.9%"
    return "under 0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes} min {second} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(probability: float) -> str:
    """Never 0 or 100, which no model can claim."""
    return f"{min(max(probability, 0.01), 0.99):.0%}"


def measurements(measured: Measurements) -> list[tuple[str, str]]:
    """Those that could be made."""
    values = [
        ("Rate", measured.rate_bpm, " a minute"),
        ("PR", measured.pr_ms, " ms"),
        ("QRS", measured.qrs_ms, " ms"),
        ("QT", measured.qt_ms, " ms"),
        ("QTc, Bazett", measured.qtc_ms, " ms"),
        ("QTc, Fridericia", measured.qtc_fridericia_ms, " ms"),
        ("P wave", measured.p_ms, " ms"),
        ("P axis", measured.p_axis_deg, "°"),
        ("QRS axis", measured.axis_deg, "°"),
        ("T axis", measured.t_axis_deg, "°"),
    ]
    return [(what, f"{value}{unit}") for what, value, unit in values if value is not None]


def conclusion(analysis: Analysis) -> list[tuple[str, str]]:
    """For the terminal."""
    if analysis.resting is None:
        return []
    concluded, measured = analysis.resting.conclusion, measurements(analysis.resting.measurements)
    return [
        ("Conclusion", concluded.headline),
        *(("", finding.text) for finding in concluded.findings),
        ("", concluded.caveat),
        ("Measured", "; ".join(map(" ".join, measured))),
    ]
