"""One recording under review: its analysis as corrected so far, and what a reviewer can do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Lock

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array, nearest
from heartread.beats.families import Family, subdivide
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KINDS
from heartread.corrections.beats import SAME_BEAT_S
from heartread.corrections.edits import (
    BeatEdit,
    Edit,
    GroupEdit,
    RulingEdit,
    StretchEdit,
    Symbol,
    corrected,
)
from heartread.corrections.journal import Journal
from heartread.errors import InputError
from heartread.results.names import REVIEWED
from heartread.results.outputs import Outputs, save
from heartread.review import episode_edits
from heartread.review.episode_edits import Span
from heartread.review.export import export_record
from heartread.rhythm.episodes import Episode


class ReviewSession:
    """Each action is saved before it shows, and returns the edit that it made.

    An action brings `reading` up to date at once. Episodes and summary take a week's recording far
    longer, so they wait until `analysis` is asked for.
    """

    def __init__(
        self,
        analysis: Analysis,
        journal: Journal,
        name: str,
        folder: Path | None = None,
        outputs: Outputs | None = None,
    ) -> None:
        """`analysis` is the models' own. Families are drawn from it, and so keep their members.

        `finish` writes `outputs` into `folder`, which by default is the journal's.
        """
        self.name, self.journal, self._lock = name, journal, Lock()
        self.folder, self.outputs = folder or journal.path.parent, outputs or Outputs()
        self.machine = analysis.reading
        shapes = analysis.families
        parts = subdivide(shapes, self.machine.beats, self.machine.intervals)
        self.families = [*parts, *shapes]
        """Those split by timing, with the most errors to expect first; then whole shapes."""
        # The last entry is for the beats that a reviewer adds, whose detection is -1.
        self._part_of_detection = np.full(len(analysis.inference.detections) + 1, len(parts))
        for number, part in enumerate(parts):
            self._part_of_detection[self.machine.beats["detection"][part.members]] = number
        self._holds_part = np.zeros((len(self.families), len(parts) + 1), bool)
        for number, part in enumerate(parts):
            whole = [(shape.label, shape.shape) for shape in shapes].index((part.label, part.shape))
            self._holds_part[[number, len(parts) + whole], number] = True
        self._latest, self._analysing = analysis, Lock()
        self.reading = corrected(self.machine, journal.edits)

    @property
    def analysis(self) -> Analysis:
        """With all corrections, but without heart rate variability, which the page lacks."""
        with self._analysing:
            if (edits := tuple(self.journal.edits)) != self._latest.edits:
                self._latest = self._latest.with_edits(edits, hrv=False)
            return self._latest

    @property
    def preview(self) -> Analysis:
        """The corrected beats among the episodes of the last `analysis`. It never waits."""
        return replace(self._latest, reading=self.reading)

    def rows(self, family: Family, reading: Reading) -> Array:
        """Its members in a corrected reading, less those that are gone."""
        is_member = np.zeros(len(self._part_of_detection), bool)
        is_member[self.machine.beats["detection"][family.members]] = True
        return np.flatnonzero(is_member[reading.beats["detection"]])

    def family_counts(self, reading: Reading) -> Array:
        """`(families, kinds, 2)`: how many of each kind the models and a reviewer labelled."""
        beats, n_parts = reading.beats, self._holds_part.shape[1]
        cells = (self._part_of_detection * 2 * len(KINDS))[beats["detection"]]
        cells += 2 * beats["kind"] + beats["corrected"]
        counts = np.bincount(cells, minlength=n_parts * 2 * len(KINDS)).reshape(n_parts, -1)
        return np.asarray(self._holds_part @ counts).reshape(-1, len(KINDS), 2)

    def episode(self, kind: str, start_s: float) -> Episode:
        for episode in self.analysis.episodes:
            if episode.start_s == start_s and episode.kind == kind:
                return episode
        raise InputError("this episode has changed since it was chosen. Choose it again.")

    def label_beat(self, time_s: float, symbol: Symbol) -> Edit:
        """Relabel the beat at this time, add one there or, with an empty symbol, delete it."""
        times = self.reading.times
        if (row := nearest(np.array([time_s]), times, SAME_BEAT_S)[0]) >= 0:
            return self._save(BeatEdit(symbol=symbol, times=(float(times[row]),)))
        if not symbol:
            raise InputError("there is no beat here to delete.")
        return self._save(BeatEdit(symbol=symbol, times=(time_s,)), adds_beat=True)

    def label_family(self, number: int, symbol: Symbol) -> Edit:
        """All but the members that are gone, or that were labelled where they lie."""
        family = self.families[number]
        if not len(times := self.reading.times[self.rows(family, self.reading)]):
            raise InputError("this family has no beats left. Undo brings them back.")
        if len(family.members) > 1:
            times = times[nearest(times, _labelled_in_place(self.journal.edits), SAME_BEAT_S) < 0]
        if not len(times):
            raise InputError("you labelled each of these beats on the signal, and they stay so.")
        return self._save(BeatEdit(symbol=symbol, times=times.tolist()))

    def label_stretch(self, span: Span, symbol: Symbol) -> Edit:
        return self._label_rows(episode_edits.rows_in(self.reading, span), span, symbol)

    def label_episode(self, episode: Episode, symbol: Symbol) -> Edit:
        """The beats that it is made of, such as the ventricular ones in bigeminy."""
        rows = episode_edits.own_beats(episode, self.reading)
        span = episode_edits.reach(episode, self.reading)
        return self._label_rows(rows, span, symbol, episode.category.key)

    def mark(self, edit: StretchEdit | RulingEdit) -> Edit:
        if not edit.start_s < min(edit.end_s, self.machine.duration_s):
            raise InputError("the stretch is empty. Drag across the signal to choose one.")
        return self._save(edit)

    def reject(self, episode: Episode) -> Edit:
        return self._save(episode_edits.rejection(episode, self.reading))

    def move(self, episode: Episode, to: Span) -> Edit:
        return self._save(episode_edits.move(episode, self.reading, to))

    def undo(self) -> Edit:
        with self._lock:
            self.journal.undo()
            self.reading = corrected(self.machine, self.journal.edits)
            return self.journal.undone[-1]

    def redo(self) -> Edit:
        with self._lock:
            self.journal.redo()
            self.reading = corrected(self.machine, self.journal.edits)
            return self.journal.edits[-1]

    def whole_analysis(self) -> Analysis:
        """As the report needs it."""
        return self._latest.with_edits(self.journal.edits, self.journal.reviewed)

    def finish(self) -> list[Path]:
        """Write the report and the results as reviewed, which later analyses then are too."""
        with self._lock:
            self.journal.check_unchanged()
            final = self._latest.with_edits(self.journal.edits, reviewed=True)
            paths = save(final, self.folder, self.name, self.outputs)
            self.journal.finish()
        return list(paths.values())

    def export(self) -> Path:
        folder = self.journal.path.parent / REVIEWED
        return export_record(self.analysis, folder, self.name, self.outputs.patient_details)

    def _label_rows(
        self, rows: Array, span: Span, symbol: Symbol, category: str | None = None
    ) -> Edit:
        if not len(rows):
            raise InputError("no beats are chosen. Click a beat, or drag across several.")
        step = BeatEdit(symbol=symbol, times=self.reading.times[rows].tolist())
        start_s, end_s = span
        return self._save(
            GroupEdit(
                action="label", category=category, start_s=start_s, end_s=end_s, steps=(step,)
            )
        )

    def _save(self, edit: Edit, adds_beat: bool = False) -> Edit:
        with self._lock:
            changed = corrected(self.machine, [*self.journal.edits, edit])
            if adds_beat and len(changed.beats) <= len(self.reading.beats):
                raise InputError(
                    "a beat must lie in readable signal. First mark it Not VF or Readable."
                )
            self.journal.add(edit)
            self.reading = changed
        return edit


def _labelled_in_place(edits: Sequence[Edit]) -> Array:
    """The sorted times of the beats that were labelled singly, or with a stretch or an episode."""
    steps = [step for edit in edits if isinstance(edit, GroupEdit) for step in edit.steps]
    steps += [edit for edit in edits if isinstance(edit, BeatEdit) and len(edit.times) == 1]
    return np.sort([time for step in steps if isinstance(step, BeatEdit) for time in step.times])
