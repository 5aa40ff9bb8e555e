"""Choosing the moments that show each finding best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import runs
from heartread.holter.ectopy import N_SHAPES_SHOWN
from heartread.report.findings import lasts_to_the_end
from heartread.report.wording import (
    beats_name,
    category_name,
    episode_size,
    family_name,
    in_sentence,
)
from heartread.rhythm.doubts import doubtful_beats, is_doubtful
from heartread.rhythm.episodes import CATEGORY_BY_KEY, Category, Episode, Severity, by_category
from heartread.rhythm.summary import extreme_rates

_LONGEST_IN_ONE_STRIP_S = 8.0
_SHOWN_OF_LONG_S = 4.0
_SHAPES_SHOWN = {"V": N_SHAPES_SHOWN, "S": 1, "F": 1, "Q": 1}


@dataclass(frozen=True)
class Moment:
    title: str
    style: str
    start_s: float
    end_s: float
    """What a strip must hold to show it."""
    beat: int | None = None
    """The row of the beat whose evidence is shown."""
    doubtful: bool = False
    bracket: str = ""
    """Written on a bracket from its start to its end."""


def finding_moments(analysis: Analysis) -> Iterator[Moment]:
    """Of episodes and of ectopic beats, the gravest first."""
    for category, episodes in by_category(analysis.episodes).items():
        if category.is_finding:
            for episode in _telling(analysis, category, episodes):
                yield from _of_episode(analysis, episode)
    yield from _of_shapes(analysis)


def every_moment(analysis: Analysis) -> Iterator[Moment]:
    """For a recording that is drawn whole. The first episode of each kind has evidence."""
    for episodes in by_category(analysis.episodes).values():
        for episode in episodes:
            moment = _whole(analysis, episode)
            yield moment if episode is episodes[0] else replace(moment, beat=None)
    yield from _of_shapes(analysis)


def _of_shapes(analysis: Analysis) -> Iterator[Moment]:
    reading = analysis.reading
    for label, most in _SHAPES_SHOWN.items():
        if not analysis.summary.beats_by_label[label]:
            continue
        for family in (f for f in analysis.families if f.label == label and f.shape < most):
            beat = int(family.members[reading.beats["confidence"][family.members].argmax()])
            time, doubtful = reading.times[beat], bool(doubtful_beats(reading)[beat])
            title = family_name(family, reading, analysis.episodes) + ", doubtful" * doubtful
            yield Moment(title, label, time - 1, time + 1, beat, doubtful)


def background_moments(analysis: Analysis) -> Iterator[Moment]:
    """What a recording shows besides: extreme rates and QTc, usual beats and the worst signal."""
    reading = analysis.reading
    windows = extreme_rates(reading, analysis.episodes)
    for which, window in zip(("Lowest", "Highest"), windows, strict=True):
        if window:
            rate = f"{window.bpm:.0f} a minute"
            yield Moment(f"{which} rate, {rate}", "", window.start_s, window.end_s, bracket=rate)
    averaged = analysis.holter.averaged_beats if analysis.holter else []
    if with_qt := [beat for beat in averaged if beat.qtc_fridericia_ms]:
        beat = max(with_qt, key=lambda beat: beat.qtc_fridericia_ms or 0)
        title = f"Longest QTc, {beat.qtc_fridericia_ms:.0f} ms, from a QT of {beat.qt_ms:.0f} ms"
        yield Moment(title, "", beat.time_s, beat.time_s + _LONGEST_IN_ONE_STRIP_S)
    starts, stops = runs((reading.labels == "N") & ~reading.beats["af"])
    if len(starts):
        longest = (stops - starts).argmax()
        middle = (starts + stops)[longest] // 2
        rows = np.arange(max(starts[longest], middle - 4), min(stops[longest], middle + 5))
        time = reading.times[middle]
        name = in_sentence(beats_name(reading, rows, analysis.episodes))
        yield Moment(f"Usual beats: {name}", "N", time - 4, time + 4)
    for episode in by_category(analysis.episodes).get(CATEGORY_BY_KEY["unreadable"], [])[:1]:
        yield next(_of_episode(analysis, episode))


def _telling(analysis: Analysis, category: Category, episodes: list[Episode]) -> list[Episode]:
    """The longest, and the fastest run or the second longest stretch. Of couplets, the surest."""
    if category.form == "couplet":
        rows = np.searchsorted(analysis.reading.times, [(e.start_s, e.end_s) for e in episodes])
        return [episodes[analysis.reading.beats["confidence"][rows].min(axis=1).argmax()]]
    if category.form == "run" and episodes[0].is_fast:
        return list(dict.fromkeys([episodes[0], max(episodes, key=lambda e: e.rate_bpm or 0)]))
    return episodes[: 2 if category.form == "stretch" else 1]


def _whole(analysis: Analysis, episode: Episode) -> Moment:
    category, doubtful = episode.category, is_doubtful(episode, analysis.reading)
    title = f"{category_name(category, doubtful)}, {episode_size(episode)}"
    beat = _telling_beat(analysis, episode)
    return Moment(title, category.key, episode.start_s, episode.end_s, beat, doubtful)


def _of_episode(analysis: Analysis, episode: Episode) -> Iterator[Moment]:
    """The whole of it or, if it is too long for a strip, how it begins and how it ends."""
    category, start, end = episode.category, episode.start_s, episode.end_s
    whole = _whole(analysis, episode)
    if episode.duration_s <= _LONGEST_IN_ONE_STRIP_S:
        yield whole
    elif category.form == "rate":
        middle = (start + end) / 2
        yield replace(whole, start_s=middle - 4, end_s=middle + 4, beat=None)
    else:
        yield replace(whole, title=f"{whole.title}: its start", end_s=start + _SHOWN_OF_LONG_S)
        if category.severity > Severity.MINOR:
            goes_on = lasts_to_the_end(episode, analysis)
            ending = "still present when the recording ends" if goes_on else "its end"
            title = f"{category_name(category, whole.doubtful)}: {ending}"
            yield replace(whole, title=title, start_s=end - _SHOWN_OF_LONG_S, beat=None)


def _telling_beat(analysis: Analysis, episode: Episode) -> int | None:
    """Its first ectopic beat or, in AF, one that has enough irregular beats before it."""
    reading, category = analysis.reading, episode.category
    if not episode.n_beats or not category.origin:
        return None
    first = int(np.searchsorted(reading.times, episode.start_s))
    if episode.kind == "af":
        return first + min(4, episode.n_beats - 1)
    is_own = reading.labels[first] == ("V" if category.origin == "ventricular" else "S")
    return first + (category.form == "cycles" and not is_own)
