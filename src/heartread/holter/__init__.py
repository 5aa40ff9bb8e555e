"""The figures of a Holter report that the summary lacks. They are computed only when asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from heartread.arrays import Array
from heartread.beats.families import Family
from heartread.beats.reading import Reading
from heartread.holter.averaged import AveragedBeat, averaged_beats
from heartread.holter.day_and_night import PartOfDay, day_and_night
from heartread.holter.ectopy import Turbulence, VentricularShape, turbulence, ventricular_shapes
from heartread.holter.intervals import Histogram, Poincare, histogram, poincare
from heartread.models import Models
from heartread.recording import Recording
from heartread.rhythm.episodes import Episode
from heartread.rhythm.periods import seconds_after_midnight

SHORTEST_HOLTER_S = 120


@dataclass(frozen=True)
class Holter:
    """Trends and distributions of a recording of two minutes or more.

    Attributes:
        averaged_beats: PR, QRS, QT, QTc and ST levels, at evenly spread times.
        ventricular_shapes: Each shape's count and coupling interval.
        turbulence: None with fewer than five lone ventricular beats amid steady sinus rhythm.
        day: The figures from 06:00 to 22:00. None without a clock, or with under an hour of beats.
        night: Likewise from 22:00 to 06:00.
        rr_histogram: The number of intervals of each length.
        poincare: The number of each pair of successive intervals.

    Example:
        >>> pandas.DataFrame(analysis.holter.averaged_beats)[["time_s", "qtc_fridericia_ms"]]
    """

    averaged_beats: list[AveragedBeat]
    ventricular_shapes: list[VentricularShape]
    turbulence: Turbulence | None
    day: PartOfDay | None
    night: PartOfDay | None
    rr_histogram: Histogram
    poincare: Poincare


def is_holter(reading: Reading) -> bool:
    return reading.duration_s >= SHORTEST_HOLTER_S and len(reading.beats) > 0


def holter_figures(
    recording: Recording,
    reading: Reading,
    episodes: Sequence[Episode],
    families: Sequence[Family],
    is_nn: Array,
    models: Models,
) -> Holter:
    """`is_nn` says for each beat whether the interval before it lies between two sinus beats."""
    day = night = None
    if recording.start is not None:
        clock_s = seconds_after_midnight(recording.start)
        day, night = day_and_night(reading, episodes, is_nn, clock_s)
    return Holter(
        averaged_beats(recording, reading, episodes, models),
        ventricular_shapes(reading, families),
        turbulence(reading, is_nn),
        day,
        night,
        histogram(reading, is_nn),
        poincare(reading),
    )
