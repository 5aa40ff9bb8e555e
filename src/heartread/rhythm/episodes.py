"""An episode, and the one table that says what each kind is called and how grave it is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np

from heartread.arrays import Array, within
from heartread.beats.reading import Reading

PAUSE_S = 3.0
SHORT_AF_S = SUSTAINED_S = 30.0
FAST_BPM, SLOW_BPM = 100, 50
VERY_FAST_BPM, VERY_SLOW_BPM = 150, 40

EpisodeKind = Literal[
    "vf",
    "ventricular_run",
    "wide_complex_tachycardia",
    "av_block",
    "pause",
    "af",
    "supraventricular_run",
    "bundle_branch_block",
    "bradycardia",
    "tachycardia",
    "ventricular_couplet",
    "ventricular_bigeminy",
    "ventricular_trigeminy",
    "supraventricular_couplet",
    "supraventricular_bigeminy",
    "supraventricular_trigeminy",
    "pacing",
    "unreadable",
]


@dataclass(frozen=True)
class Episode:
    """A stretch with one finding. docs/episodes.md defines each kind and attribute."""

    kind: EpisodeKind
    start_s: float
    end_s: float
    cause: str | None = None
    """For `unreadable`: `missing`, `flat`, `clipped`, `noise`, `marked`, `possible_vf` or
    `silent`."""
    n_beats: int | None = None
    """In an ectopic pattern, only the ectopic ones."""
    rate_bpm: float | None = None
    short: bool | None = None
    """For `af`: whether it lasts under 30 s."""
    degree: int | None = None
    """For `av_block`: 2 or 3."""
    flutter: bool | None = None
    """For `af`: flutter or fibrillation. None where they were not told apart."""

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def is_fast(self) -> bool:
        return (self.rate_bpm or 0) > FAST_BPM

    @property
    def interrupts_beats(self) -> bool:
        return self.kind in ("vf", "unreadable")

    @property
    def category(self) -> Category:
        """Its row of the table: its name, severity, lane and colour."""
        *particular, general = _CATEGORIES_OF_KIND[self.kind]
        for row in particular:
            if row.applies(self):
                return row
        return general


class Severity(IntEnum):
    NONE = 0
    """Says nothing about the heart."""
    MINOR = 1
    """An otherwise normal heart may show it."""
    ABNORMAL = 2
    SERIOUS = 3
    """A doctor should know of it the same day."""
    CRITICAL = 4
    """May threaten life."""


@dataclass(frozen=True, eq=False)
class Category:
    """A kind of episode, or a part of one that has its own name, as VT is of ventricular runs."""

    key: str
    """Unique, and the class that gives its colour on a page."""
    kind: EpisodeKind
    name: str
    severity: Severity
    colour: str
    plain: str
    """What it means, for a reader without medical training."""
    lane: str | None = None
    """The caption of its row under a heart rate chart; None if it is not marked there."""
    origin: Literal["ventricular", "supraventricular"] | None = None
    """Where its beats arise, if that is known."""
    form: Literal["stretch", "rate", "run", "couplet", "cycles"] = "stretch"
    """How it is measured and shown: a `stretch` is shaded on strips, a `rate` is shown by its
    middle, a `run` or `couplet` is counted in beats, and `cycles` repeat a pattern."""
    doubtful: bool = False
    """Whether it may just as well be artefact."""
    column: str | None = None
    """Its heading in the hourly table, where it has a column."""
    applies: Callable[[Episode], bool] = lambda episode: True

    @property
    def is_finding(self) -> bool:
        return self.severity > Severity.NONE


_RED, _WINE, _BLUE, _TEAL = "#c8102e", "#7d0a2e", "#0b62c4", "#0b8793"
_AMBER, _RUST, _PURPLE, _GREEN, _GREY = "#b36b00", "#c2410c", "#8338b5", "#087f5b", "#77808b"

# The gravest first. An episode belongs to the first row of its kind that applies to it, so the last
# row of each kind has no condition.
# fmt: off
CATEGORIES: tuple[Category, ...] = (
    Category("vf", "vf", "Ventricular flutter or fibrillation", Severity.CRITICAL, _WINE,
             "The lower chambers quiver and pump no blood.",
             lane="VF", origin="ventricular", column="VF"),
    Category("sustained_vt", "ventricular_run", "Sustained ventricular tachycardia",
             Severity.CRITICAL, _RED,
             "A fast rhythm from the lower chambers that goes on for half a minute or more.",
             lane="VT", origin="ventricular", form="run", column="VT",
             applies=lambda e: e.is_fast and e.duration_s >= SUSTAINED_S),
    Category("third_degree_block", "av_block", "Third-degree AV block", Severity.CRITICAL, _RUST,
             "The signal from the upper chambers does not reach the lower ones.",
             lane="AV block", column="AV block", applies=lambda e: e.degree == 3),
    Category("vt", "ventricular_run", "Ventricular tachycardia", Severity.SERIOUS, _RED,
             "A run of fast beats from the lower chambers.",
             lane="VT", origin="ventricular", form="run", column="VT", applies=lambda e: e.is_fast),
    Category("wide_complex_tachycardia", "wide_complex_tachycardia", "Wide-complex tachycardia",
             Severity.SERIOUS, _RED,
             "A fast rhythm with wide beats, which may come from the lower chambers.",
             lane="Wide, fast", form="run", column="Wide, fast"),
    Category("possible_vf", "unreadable", "Possible ventricular fibrillation, or artefact",
             Severity.SERIOUS, _WINE,
             "Either movement disturbed the signal, or the lower chambers were quivering.",
             lane="Possible VF", doubtful=True, column="Possible VF",
             applies=lambda e: e.cause == "possible_vf"),
    Category("av_block", "av_block", "Second-degree AV block", Severity.SERIOUS, _RUST,
             "Some signals from the upper chambers do not reach the lower ones.",
             lane="AV block", column="AV block"),
    Category("pause", "pause", "Pause", Severity.SERIOUS, _AMBER,
             "No heartbeat for three seconds or more.", lane="Pauses"),
    Category("silent", "unreadable", "No signal: electrodes off, or asystole",
             Severity.SERIOUS, _AMBER,
             "Either the sensor lost contact with the skin, or the heart did not beat.",
             lane="No signal", doubtful=True, column="No signal",
             applies=lambda e: e.cause == "silent"),
    Category("atrial_flutter", "af", "Atrial flutter", Severity.ABNORMAL, _TEAL,
             "The upper chambers beat very fast. Untreated, that raises the risk of a stroke.",
             lane="Flutter", origin="supraventricular", applies=lambda e: e.flutter is True),
    Category("atrial_fibrillation", "af", "Atrial fibrillation", Severity.ABNORMAL, _TEAL,
             "An irregular rhythm of the upper chambers. Untreated, it raises the risk of stroke.",
             lane="AF", origin="supraventricular", applies=lambda e: e.flutter is False),
    Category("af", "af", "Atrial fibrillation or flutter", Severity.ABNORMAL, _TEAL,
             "An abnormal rhythm of the upper chambers. Untreated, it raises the risk of stroke.",
             lane="AF", origin="supraventricular"),
    Category("svt", "supraventricular_run", "Supraventricular tachycardia",
             Severity.ABNORMAL, _BLUE, "A run of fast beats from the upper chambers.",
             lane="S runs", origin="supraventricular", form="run", applies=lambda e: e.is_fast),
    Category("ventricular_run", "ventricular_run", "Slow ventricular run", Severity.ABNORMAL, _RED,
             "Several beats in a row from the lower chambers, at an ordinary or slow rate.",
             lane="Slow V runs", origin="ventricular", form="run"),
    Category("marked_bradycardia", "bradycardia", "Marked bradycardia", Severity.ABNORMAL, _AMBER,
             f"A heart rate under {VERY_SLOW_BPM} a minute.",
             form="rate", applies=lambda e: (e.rate_bpm or SLOW_BPM) < VERY_SLOW_BPM),
    Category("marked_tachycardia", "tachycardia", "Marked tachycardia", Severity.ABNORMAL, _AMBER,
             f"A heart rate over {VERY_FAST_BPM} a minute: usual in hard exercise, not at rest.",
             form="rate", applies=lambda e: (e.rate_bpm or 0) > VERY_FAST_BPM),
    Category("bundle_branch_block", "bundle_branch_block", "Bundle branch block",
             Severity.ABNORMAL, _PURPLE,
             "The signal takes a slower path through the lower chambers, which widens each beat.",
             lane="Bundle block", form="rate"),
    Category("pacing", "pacing", "Pacing", Severity.ABNORMAL, _GREEN,
             "A pacemaker starts the beats.", lane="Pacing", form="rate"),
    Category("supraventricular_run", "supraventricular_run", "Slow supraventricular run",
             Severity.MINOR, _BLUE,
             "Several beats in a row from another place in the upper chambers.",
             lane="S runs", origin="supraventricular", form="run"),
    Category("bradycardia", "bradycardia", "Bradycardia", Severity.MINOR, _AMBER,
             f"A heart rate under {SLOW_BPM} a minute: common in sleep and in athletes.",
             form="rate"),
    Category("tachycardia", "tachycardia", "Tachycardia", Severity.MINOR, _AMBER,
             f"A heart rate over {FAST_BPM} a minute: usual with exercise, stress or fever.",
             form="rate"),
    Category("ventricular_couplet", "ventricular_couplet", "Ventricular couplet",
             Severity.MINOR, _RED, "Two early beats in a row from the lower chambers.",
             origin="ventricular", form="couplet"),
    Category("ventricular_bigeminy", "ventricular_bigeminy", "Ventricular bigeminy",
             Severity.MINOR, _RED, "Every second beat is an early one from the lower chambers.",
             origin="ventricular", form="cycles"),
    Category("ventricular_trigeminy", "ventricular_trigeminy", "Ventricular trigeminy",
             Severity.MINOR, _RED, "Every third beat is an early one from the lower chambers.",
             origin="ventricular", form="cycles"),
    Category("supraventricular_couplet", "supraventricular_couplet", "Supraventricular couplet",
             Severity.MINOR, _BLUE, "Two early beats in a row from the upper chambers.",
             origin="supraventricular", form="couplet"),
    Category("supraventricular_bigeminy", "supraventricular_bigeminy", "Supraventricular bigeminy",
             Severity.MINOR, _BLUE, "Every second beat is an early one from the upper chambers.",
             origin="supraventricular", form="cycles"),
    Category("supraventricular_trigeminy", "supraventricular_trigeminy",
             "Supraventricular trigeminy",
             Severity.MINOR, _BLUE, "Every third beat is an early one from the upper chambers.",
             origin="supraventricular", form="cycles"),
    Category("unreadable", "unreadable", "Unreadable", Severity.NONE, _GREY,
             "The signal is too poor to be read.", lane="Unreadable"),
)
# fmt: on
CATEGORY_BY_KEY = {row.key: row for row in CATEGORIES}
EPISODE_KINDS: tuple[EpisodeKind, ...] = tuple(
    row.kind for row in CATEGORIES if row.key == row.kind
)
"""The row without a condition has its kind as its key, and names the kind as a whole."""
_CATEGORIES_OF_KIND = {
    kind: [row for row in CATEGORIES if row.kind == kind] for kind in EPISODE_KINDS
}


def by_category(episodes: Iterable[Episode]) -> dict[Category, list[Episode]]:
    """The gravest category first and, within each, the longest episode. Runs count in beats."""
    groups = defaultdict(list)
    for episode in episodes:
        groups[episode.category.key].append(episode)
    return {
        row: sorted(
            groups[row.key],
            key=lambda e: (e.n_beats or 0) if row.form == "run" else e.duration_s,
            reverse=True,
        )
        for row in CATEGORIES
        if row.key in groups
    }


def by_lane(episodes: Iterable[Episode]) -> dict[str, tuple[Category, Array]]:
    """For each lane in use, its gravest category and the sorted, disjoint spans marked in it."""
    lanes: dict[str, tuple[Category, list[Episode]]] = {}
    for row, members in by_category(episodes).items():
        if row.lane:
            lanes.setdefault(row.lane, (row, []))[1].extend(members)
    return {lane: (row, spans_of_episodes(members)) for lane, (row, members) in lanes.items()}


def spans_of_episodes(episodes: Iterable[Episode]) -> Array:
    return np.array(sorted((e.start_s, e.end_s) for e in episodes)).reshape(-1, 2)


def spans_of_kind(episodes: Sequence[Episode], *kinds: EpisodeKind) -> Array:
    return spans_of_episodes(e for e in episodes if e.kind in kinds)


def conducted_p_waves(reading: Reading, episodes: Iterable[Episode]) -> Array:
    """Which P waves are conducted. In third-degree block none is, wherever it falls."""
    complete = spans_of_episodes(episode for episode in episodes if episode.degree == 3)
    return np.asarray(reading.conducted & ~within(reading.p_waves, complete))
