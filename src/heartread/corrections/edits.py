"""What a reviewer can say, and the reading that follows from it.

Edits name times, not beats, so they still hold when other models read the recording.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from heartread.arrays import within
from heartread.beats.reading import DECIMALS, Reading, Ruling
from heartread.beats.stretches import spans_of
from heartread.corrections.beats import EditedBeats
from heartread.corrections.stretches import EditedStretches, Mark
from heartread.rhythm.episodes import EpisodeKind

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Symbol = Literal["N", "L", "R", "A", "S", "V", "E", "F", "/", "f", ""]


class _Line(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class BeatEdit(_Line):
    """At each of `times` there is a beat with this WFDB code or, if the code is empty, none."""

    symbol: Symbol
    times: tuple[Seconds, ...]


class StretchEdit(_Line):
    """`clear`, as 0.3.0 stored it, says `not_af`, `not_vf` and `readable` at once."""

    mark: Mark
    start_s: Seconds
    end_s: Seconds


class RulingEdit(_Line):
    """An episode that neither labels nor marks settle, such as block, is or is not there."""

    kind: EpisodeKind
    present: bool
    start_s: Seconds
    end_s: Seconds
    degree: Literal[2, 3] | None = None


Step = BeatEdit | StretchEdit | RulingEdit


class GroupEdit(_Line):
    """One action on an episode or a stretch. Only its `steps` count; the rest is for Undo."""

    action: Literal["reject", "move", "label"]
    category: str | None = None
    start_s: Seconds
    end_s: Seconds
    steps: tuple[Step, ...] = Field(min_length=1)


Edit = Step | GroupEdit
EDIT: TypeAdapter[Edit] = TypeAdapter(Edit)


def corrected(reading: Reading, edits: Iterable[Edit]) -> Reading:
    """The models' reading after these edits, in their order."""
    steps = [step for edit in edits for step in steps_of(edit)]
    times = {
        at: np.fromiter(step.times, float, len(step.times)).round(DECIMALS)
        for at, step in enumerate(steps)
        if isinstance(step, BeatEdit)
    }
    beats = EditedBeats(reading.beats, list(times.values()))
    stretches, rulings = EditedStretches(reading.stretches), list(reading.rulings)
    for at, step in enumerate(steps):
        if isinstance(step, BeatEdit):
            beats.label(times[at], step.symbol)
        elif (end_s := min(step.end_s, reading.duration_s)) <= step.start_s:
            continue
        elif isinstance(step, RulingEdit):
            rulings.append(Ruling(step.kind, step.present, step.start_s, end_s, step.degree))
        else:
            beats.mark(step.mark, step.start_s, end_s)
            stretches.mark(step.mark, step.start_s, end_s)
    # Only now, so that lifting a mark brings back the beats that it hid.
    shown = beats.outside(np.vstack([spans_of(stretches.marked), [reading.duration_s, np.inf]]))
    final = stretches.without_false_pauses(shown["time"], reading.duration_s)
    p_waves = reading.p_waves[~within(reading.p_waves, spans_of(final))]
    return replace(reading, beats=shown, stretches=final, p_waves=p_waves, rulings=tuple(rulings))


def steps_of(edit: Edit) -> tuple[Step, ...]:
    return edit.steps if isinstance(edit, GroupEdit) else (edit,)
