"""The report's figures: key numbers, a panel for each topic, and tables."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from heartread.analysis import Analysis
from heartread.diagnosis.resting import Resting
from heartread.diagnosis.statements import Diagnosis
from heartread.diagnosis.vocabulary import NAMES, PARENTS
from heartread.holter import SHORTEST_HOLTER_S, Holter
from heartread.holter.day_and_night import NIGHT_FROM_H, NIGHT_UNTIL_H, PartOfDay
from heartread.leads import TWELVE
from heartread.report.wording import (
    Clock,
    category_name,
    duration,
    episode_size,
    percent,
    shape_name,
    share,
)
from heartread.rhythm.doubts import all_doubtful, is_doubtful
from heartread.rhythm.episodes import (
    CATEGORIES,
    PAUSE_S,
    Category,
    Episode,
    Severity,
    by_category,
    spans_of_episodes,
)
from heartread.rhythm.periods import (
    DAY_S,
    HOUR_S,
    as_rows,
    by_period,
    count_in,
    edges_every,
    seconds_in,
)

NONE = "\N{EN DASH}"
_LISTED_OF_EACH, _LEAST_LISTED = 4, 0.1
_AMPLITUDES = {f"{wave.lower()}_mv": wave for wave in "PQRST"} | {
    "st_j_mv": "ST at J",
    "st_60_mv": "ST at J + 60 ms",
}
Rows = list[tuple[str, str]]
Columns = dict[str, tuple[Category, list[Episode]]]


class Tile(NamedTuple):
    caption: str
    value: str
    style: str
    grave: bool = False
    doubtful: bool = False


class Table(NamedTuple):
    title: str
    note: str
    heading: list[str]
    rows: list[list[str]]
    styles: list[str] | None = None
    """For each row, the classes of its first cell."""


def number(value: float | None, unit: str = "", decimals: int = 0) -> str:
    return NONE if value is None else f"{value:z,.{decimals}f}{unit}"


def _share(fraction: float | None) -> str:
    return (
        NONE if fraction is None else share(fraction).replace("under ", "<").replace("over ", ">")
    )


def tiles(analysis: Analysis) -> list[Tile]:
    """Grave findings first: a rate and two burdens of nought say nothing of a heart in VF."""
    summary = analysis.summary
    if summary.duration_s < SHORTEST_HOLTER_S:
        return []
    grave = []
    for column, (category, episodes) in _by_column(analysis.episodes).items():
        size = duration(sum(episode.duration_s for episode in episodes))
        caption, value = column, size
        if category.form == "run":
            caption = f"{column}, {len(episodes):,} in all; longest"
            value = f"{max(episode.n_beats or 0 for episode in episodes):,} beats"
        grave.append(
            Tile(caption, value, category.key, True, all_doubtful(episodes, analysis.reading))
        )
    if not summary.n_beats:
        return grave
    with_beats = (summary.readable_s - summary.vf_s) / summary.duration_s
    rate = "Mean rate outside VF" if summary.vf_s else "Mean rate, a minute"
    pause, no_pause = summary.longest_pause_s, f"<{PAUSE_S:g} s"
    if any(tile.style == "silent" for tile in grave):
        no_pause = "unknown"
    return [
        *grave,
        Tile(rate, number(summary.mean_heart_rate_bpm), "N"),
        Tile("Ventricular beats", _share(summary.ventricular_burden), "V"),
        Tile("Supraventricular beats", _share(summary.supraventricular_burden), "S"),
        Tile("AF or flutter", _share(summary.af_burden), "af"),
        Tile("Longest pause", f"{pause:.1f} s" if pause else no_pause, "pause", bool(pause)),
        Tile(
            "Readable, outside VF" if summary.vf_s else "Readable", _share(with_beats), "unreadable"
        ),
    ]


def _by_column(episodes: list[Episode]) -> Columns:
    """The episodes under each hourly heading that is in use, with their gravest category."""
    columns: Columns = {}
    for category, members in by_category(episodes).items():
        if category.column:
            columns.setdefault(category.column, (category, []))[1].extend(members)
    return columns


def panels(analysis: Analysis) -> Iterator[tuple[str, Rows]]:
    summary, clock = analysis.summary, Clock.of(analysis)
    if summary.duration_s < SHORTEST_HOLTER_S or not summary.n_beats:
        return
    counts = {str(kind): f"{count:,}" for kind, count in summary.episodes_by_kind.items()}

    def at(time_s: float | None) -> str:
        return NONE if time_s is None else clock(time_s)

    yield (
        "Rate",
        [
            ("Lowest rate", number(summary.min_heart_rate_bpm)),
            ("Lowest at", at(summary.min_heart_rate_at_s)),
            ("Highest rate", number(summary.max_heart_rate_bpm)),
            ("Highest at", at(summary.max_heart_rate_at_s)),
            ("Bradycardias", counts["bradycardia"]),
            ("Tachycardias", counts["tachycardia"]),
        ],
    )
    for label, origin, longest in (
        ("V", "ventricular", summary.longest_ventricular_run),
        ("S", "supraventricular", summary.longest_supraventricular_run),
    ):
        yield (
            origin.capitalize(),
            [
                ("Beats", number(summary.beats_by_label[label])),
                ("Couplets", counts[f"{origin}_couplet"]),
                ("Runs", counts[f"{origin}_run"]),
                ("Longest run", number(longest, " beats")),
                ("Bigeminy", counts[f"{origin}_bigeminy"]),
                ("Trigeminy", counts[f"{origin}_trigeminy"]),
            ],
        )
    if hrv := summary.hrv:
        yield (
            "Variability",
            [
                ("Time used", _share(hrv.usable)),
                ("SDNN", number(hrv.sdnn_ms, " ms")),
                ("SDANN", number(hrv.sdann_ms, " ms")),
                ("RMSSD", number(hrv.rmssd_ms, " ms")),
                ("pNN50", _share(hrv.pnn50)),
                ("LF power", number(hrv.lf_ms2, " ms²")),
                ("HF power", number(hrv.hf_ms2, " ms²")),
            ],
        )
    else:
        yield "Variability", [("Not given: there is too little readable sinus rhythm.", "")]


def periods(analysis: Analysis) -> Table | None:
    """By hour or, past three days, by day. With a clock, rows begin on the hour or at midnight."""
    total, clock = analysis.summary.duration_s, Clock.of(analysis)
    if total <= HOUR_S:
        return None
    title, step = ("By hour", HOUR_S) if total <= 3 * DAY_S else ("By day", DAY_S)
    edges = edges_every(step, total, clock.start_s)
    rates = [f"{name}_heart_rate_bpm" for name in ("min", "mean", "max")]
    rows = [
        [
            clock(row["start_s"] or 0, seconds=False),
            duration(row["readable_s"] or 0),
            *(number(row[name]) for name in ("n_beats", *rates)),
            *(number(row[f"n_{name}"]) for name in ("ventricular", "supraventricular", "pauses")),
            duration(row["af_s"]) if row["af_s"] else NONE,
        ]
        for row in as_rows(by_period(analysis.reading, analysis.episodes, edges))
    ]
    heading = ["From", "Readable", "Beats", "Lowest", "Mean", "Highest", "V", "S", "Pauses", "AF"]
    always: Columns = {c.column: (c, []) for c in CATEGORIES if c.column and c.origin}
    for column, (category, episodes) in (always | _by_column(analysis.episodes)).items():
        spans = spans_of_episodes(episodes)
        heading.append(column)
        for row, count, seconds in zip(
            rows, count_in(edges, spans), seconds_in(edges, spans), strict=True
        ):
            size = (
                f"{count:,} ({duration(seconds)})" if category.form == "run" else duration(seconds)
            )
            row.append(size if count else NONE)
    note = "Rates are a minute. V and S count beats. Runs show their number, and time in all."
    return Table(title, note, heading, rows)


def day_against_night(holter: Holter) -> Table | None:
    if holter.day is None or holter.night is None:
        return None
    figures: dict[str, Callable[[PartOfDay], str]] = {
        "Readable": lambda part: duration(part.readable_s),
        "Mean rate, a minute": lambda part: number(part.mean_heart_rate_bpm),
        "Lowest rate": lambda part: number(part.min_heart_rate_bpm),
        "Highest rate": lambda part: number(part.max_heart_rate_bpm),
        "Ventricular beats an hour": lambda part: number(part.ventricular_per_hour, "", 1),
        "Supraventricular beats an hour": lambda part: number(
            part.supraventricular_per_hour, "", 1
        ),
        "AF or flutter": lambda part: _share(part.af_burden),
        "Pauses": lambda part: number(part.n_pauses),
        "SDNN": lambda part: number(part.sdnn_ms, " ms"),
        "RMSSD": lambda part: number(part.rmssd_ms, " ms"),
    }
    note = f"Night is {NIGHT_FROM_H}:00 to {NIGHT_UNTIL_H:02}:00 by the clock, asleep or not."
    rows = [[what, figure(holter.day), figure(holter.night)] for what, figure in figures.items()]
    return Table("Day against night", note, ["Figure", "Day", "Night"], rows)


def ventricular_shapes(holter: Holter) -> Table | None:
    total = sum(shape.n_beats for shape in holter.ventricular_shapes)
    rows = [
        [
            shape_name(shape.shape).capitalize(),
            number(shape.n_beats),
            _share(shape.n_beats / total),
            *map(number, (shape.coupling_ms, shape.coupling_low_ms, shape.coupling_high_ms)),
        ]
        for shape in holter.ventricular_shapes
    ]
    heading = ["Shape", "Beats", "Share", "Coupling", "5%", "95%"]
    note = (
        "Coupling is the interval from the normal beat before, in ms: its median and two centiles."
    )
    return Table("Ventricular beats by shape", note, heading, rows) if rows else None


def averaged_intervals(holter: Holter, clock: Clock) -> Table | None:
    beats, rows = holter.averaged_beats, []
    series = {
        "PR, ms": [beat.pr_ms for beat in beats],
        "QRS, ms": [beat.qrs_ms for beat in beats],
        "QT, ms": [beat.qt_ms for beat in beats],
        "QTc by Fridericia, ms": [beat.qtc_fridericia_ms for beat in beats],
        "QTc by Bazett, ms": [beat.qtc_ms for beat in beats],
    }
    levels = {
        f"ST in {lead}, mV": [b.st_mv[lead] for b in beats]
        for lead in (beats[0].st_mv if beats else ())
    }
    for what, listed in (series | levels).items():
        values, decimals = np.array(listed, dtype=float), 2 * (what in levels)
        if n_measured := int(np.isfinite(values).sum()):
            row = [what, number(n_measured), number(np.nanmedian(values), "", decimals)]
            for at in (np.nanargmin(values), np.nanargmax(values)):
                row += [number(values[at], "", decimals), clock(beats[at].time_s)]
            rows.append(row)
    heading = ["Measure", "Averaged beats", "Median", "Lowest", "At", "Highest", "At"]
    return Table("", "", heading, rows) if rows else None


def amplitudes(resting: Resting) -> Table | None:
    """A column for each lead, as on a cardiograph's measurement sheet."""
    leads = [lead for lead in TWELVE if lead in resting.amplitudes | resting.left_out]
    by_lead = {lead: vars(found) for lead, found in resting.amplitudes.items()}
    rows = [
        [what, *(number(by_lead.get(lead, {}).get(name), "", 2) for lead in leads)]
        for name, what in _AMPLITUDES.items()
    ]
    note = "In mV, on the typical beat, against the level before the QRS. A dash was not measured."
    return Table("Amplitudes", note, ["Wave", *leads], rows) if by_lead else None


def probabilities(resting: Resting) -> Table | None:
    """The likelier of the model's labels, each with what became of it."""
    named = [finding.label for finding in resting.conclusion.findings if finding.label]
    named += [parent for label in named for parent in PARENTS.get(label, ())]

    def outcome(diagnosis: Diagnosis) -> str:
        if diagnosis.label in named:
            return "in the conclusion"
        if diagnosis.label not in NAMES and diagnosis.label not in resting.model.card.abnormal:
            return "a score, not a finding"
        return "set aside" if diagnosis.present else "under its threshold"

    validated = [d for d in resting.diagnoses if d.present is not None and d.code != "NORM"]
    stated = {d.name for d in validated if d.level == "statement"}
    validated = [d for d in validated if d.level != "subclass" or d.name not in stated]
    rows = [
        [d.name, d.level, d.code, percent(d.probability), outcome(d)]
        for d in sorted(validated, key=lambda d: (d.label not in named, -d.probability))
        if d.present or d.probability >= _LEAST_LISTED
    ]
    note = (
        "The diagnosis model's own answers. The conclusion sets aside those that the beats or the "
        "measurements contradict, or that another of its lines covers."
    )
    heading = ["Label", "Level", "Code", "Probability", "Outcome"]
    return Table("Probabilities", note, heading, rows) if rows else None


def episode_list(analysis: Analysis) -> Table | None:
    clock, rows, styles = Clock.of(analysis), [], []
    for category, episodes in by_category(analysis.episodes).items():
        most = _LISTED_OF_EACH * (3 if category.severity >= Severity.SERIOUS else 1)
        for episode in episodes[:most] if category.form != "couplet" else ():
            doubtful = is_doubtful(episode, analysis.reading)
            times = clock(episode.start_s), clock(episode.end_s)
            rows.append([category_name(category, doubtful), *times, episode_size(episode)])
            styles.append(f"dot {category.key}" + " doubtful" * doubtful)
    note = f"The longest of each kind, without couplets, of {len(analysis.episodes):,} in all."
    note *= len(rows) < len(analysis.episodes)
    return Table("Episodes", note, ["Kind", "Start", "End", "Size"], rows, styles) if rows else None
