"""`analyze()`: from a recording to its beats, episodes, summary and, at rest, its diagnoses."""

# Without this, inspect.signature raises NameError on the types imported under TYPE_CHECKING.
from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from heartread.analysis import cleaning
from heartread.analysis.content import content_of
from heartread.analysis.findings import findings_of
from heartread.arrays import Array
from heartread.beats.evidence import BeatEvidence, explain
from heartread.beats.families import Family
from heartread.beats.reading import Inference, Reading, beat_columns, run_models
from heartread.corrections.edits import Edit
from heartread.corrections.journal import Identity, Journal
from heartread.diagnosis.evidence import Region, find_evidence
from heartread.diagnosis.resting import Resting, RestingReader
from heartread.errors import InputError
from heartread.holter import Holter, holter_figures, is_holter
from heartread.models import BEAT_TASKS, Model, ModelLike, Models, choose_models
from heartread.recording import Recording
from heartread.rhythm.episodes import Episode, conducted_p_waves
from heartread.rhythm.summary import Summary
from heartread.rhythm.variability import intervals_of, normal_to_normal
from heartread.variability.intervals import Intervals
from heartread.variability.respiration import breathing_rates, breathing_waves

# pandas takes longer to load than a short ECG to analyse, so it waits until a table is wanted.
if TYPE_CHECKING:
    import pandas as pd

    from heartread.report.plot import Plot
    from heartread.variability.windows import Named

BEAT_COLUMNS = ("time_s", "label", "type", "confidence", "sample", "rr_ms", "nn", "quality")
_LONGEST_BEAT_S = 10


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """All that heartread found in one recording. `analyze` and `load` make it.

    What is costly is computed when it is first asked for. It pickles, and shows itself in a
    notebook.

    Attributes:
        recording: The `Recording` that was analysed.
        episodes: Each `Episode`, in order of onset.
        summary: The `Summary`: counts, rates, burdens and heart rate variability.
        resting: For a resting ECG in standard leads: `conclusion`, `measurements`,
            `amplitudes` and `diagnoses`.
            Otherwise None.
        warnings: Sentences for the reader.
        reviewed: Whether a reviewer has finished with it.

    Example:
        >>> analysis = heartread.analyze(heartread.read("holter.hea"))
        >>> [episode for episode in analysis.episodes if episode.kind == "af"]
    """

    recording: Recording
    inference: Inference
    """What the models found, before any correction."""
    edits: tuple[Edit, ...]
    reading: Reading
    episodes: list[Episode]
    summary: Summary
    warnings: list[str]
    available_models: Models
    at_rest: RestingReader
    resting: Resting | None
    reviewed: bool = False
    has_signal: ClassVar[bool] = True
    """False for saved results that were loaded without their recording."""

    @property
    def status(self) -> Literal["ok", "unreadable"]:
        """`ok`, or `unreadable` if there are neither beats nor ventricular fibrillation."""
        return "ok" if self.summary.n_beats or self.summary.vf_s else "unreadable"

    @cached_property
    def name(self) -> str:
        """That of the recording, which `save` gives to the files."""
        return self.recording.name

    @cached_property
    def n_corrections(self) -> int:
        """How many of a reviewer's actions it includes."""
        return len(self.edits)

    @cached_property
    def beats(self) -> pd.DataFrame:
        """A row for each beat.

        The columns are `time_s`, `label`, `type`, `confidence`, `sample`, `rr_ms` (from the beat
        before), `nn` (whether that interval is normal to normal) and `quality` (0 to 1).
        """
        import pandas as pd

        return pd.DataFrame(self.beat_columns)

    @cached_property
    def waves(self) -> pd.DataFrame:
        """A row for each beat: `p_on_s`, `p_peak_s`, `p_off_s`, `qrs_on_s`, `qrs_off_s`,
        `t_peak_s`, `t_off_s`, `pr_ms`, `qrs_ms` and `qt_ms`. NaN where a wave is absent or cannot
        be seen.
        """
        return self.waves_between()

    @cached_property
    def p_waves(self) -> pd.DataFrame:
        """A row for each P wave: the `time_s` of its peak, and whether it is `conducted`."""
        import pandas as pd

        conducted = conducted_p_waves(self.reading, self.episodes)
        return pd.DataFrame({"time_s": self.reading.p_waves, "conducted": conducted})

    @cached_property
    def lead_quality(self) -> list[float] | None:
        """For each of `recording.leads`, from 0 to 1. Under 0.5 a lead is of little use."""
        return [round(quality, 2) for quality in self.inference.lead_quality.tolist()]

    @cached_property
    def holter(self) -> Holter | None:
        """The trends and distributions of a Holter report. None under two minutes."""
        if not is_holter(self.reading):
            return None
        is_nn, models = self._intervals.normal, self.available_models
        return holter_figures(
            self.recording, self.reading, self.episodes, self.families, is_nn, models
        )

    @property
    def models(self) -> Models:
        """The `Model` that was used for each task."""
        used = {*BEAT_TASKS, *["waves"] * is_holter(self.reading)}
        offered = self.available_models.items()
        return {task: model for task, model in offered if task in used or self.resting}

    @cached_property
    def families(self) -> list[Family]:
        """The beats of each label by shape, as rows of `beats`; the largest first."""
        return self.inference.families(self.reading)

    @cached_property
    def evidence(self) -> dict[str, list[Region]]:
        """By `level/code`, the parts of the ECG that the diagnosis model relied on most."""
        return find_evidence(self.resting) if self.resting else {}

    def waves_between(self, start_s: float = 0, end_s: float | None = None) -> pd.DataFrame:
        """The rows of `waves` for one stretch, at the cost of that stretch alone.

        Args:
            start_s, end_s: In seconds from the beginning.

        Example:
            >>> analysis.waves_between(60, 120)["qt_ms"].median()
        """
        from heartread.waves.table import wave_table

        return wave_table(self.recording, self.reading, self._delineator, start_s, end_s)

    def beat_evidence(self, row: int) -> BeatEvidence | None:
        """What the classifier relied on for one beat; None for a beat that a reviewer added.

        Args:
            row: Of `beats`.

        Example:
            >>> analysis.beat_evidence(5).probabilities
        """
        detections = self.inference.detections
        if (detection := int(self.reading.beats["detection"][row])) < 0:
            return None
        return explain(self.recording, self.models, detections, detection)

    def cleaned(self, start_s: float = 0, end_s: float | None = None) -> Array:
        """The signal from 0.5 to 40 Hz, filtered without delay, at the recording's own rate.

        Args:
            start_s, end_s: The stretch, in seconds from the beginning. By default the whole
                recording.

        Returns:
            `(time, leads)` millivolts as float32, with NaN where signal is missing.

        Example:
            >>> first_lead = analysis.cleaned(0, 10)[:, 0]
        """
        recording = self.recording
        end = recording.duration_s if end_s is None else min(end_s, recording.duration_s)
        if not 0 <= start_s < end:
            raise InputError(
                f"`start_s=` must be from 0 to before `end_s=` and the recording's end at "
                f"{recording.duration_s:g} s; got {start_s!r} and {end_s!r}."
            )
        return cleaning.cleaned(recording, round(start_s * recording.fs), round(end * recording.fs))

    def beat_array(self, before_s: float = 0.25, after_s: float = 0.45) -> Array:
        """The cleaned signal around each row of `beats`.

        Args:
            before_s, after_s: How far each piece reaches from its beat. The beat is at
                `round(before_s * fs)`.

        Returns:
            `(beats, time, leads)` millivolts as float32, with NaN where signal is missing and past
            either end.

        Example:
            >>> ventricular = analysis.beat_array()[analysis.beats["label"] == "V"]
        """
        if not (0 <= before_s <= _LONGEST_BEAT_S and 0 < after_s <= _LONGEST_BEAT_S):
            raise InputError(
                f"`before_s=` and `after_s=` must be seconds from 0 to {_LONGEST_BEAT_S}; "
                f"got {before_s!r} and {after_s!r}."
            )
        before, after = round(before_s * self.recording.fs), math.ceil(after_s * self.recording.fs)
        return cleaning.beat_array(self.recording, self._samples, before, after)

    def hrv(
        self,
        window_s: float | None = None,
        *,
        step_s: float | None = None,
        windows: Named | None = None,
        by_hour: bool = False,
        respiration: bool = False,
    ) -> pd.DataFrame:
        """Heart rate variability, from the intervals that `beats` marks as `nn`.

        Args:
            window_s: The length of each window in seconds. By default the whole recording is one.
            step_s: From one window's start to the next. By default `window_s`.
            windows: In place of those two: names, each with its start and end in seconds.
            by_hour: In place of all those: the hours of `summary.by_hour`.
            respiration: Whether to add `breaths_per_min`, which reads the signal once more.

        Returns:
            A row for each window: `start_s`, `end_s`, the `usable` share, and the measures, which
            are NaN where too little is usable.

        Example:
            >>> analysis.hrv(window_s=300, step_s=60)[["start_s", "usable", "rmssd_ms"]]
            >>> analysis.hrv(windows={"rest": (0, 120), "task": (120, 240)}).loc["task", "lf_hf"]
        """
        from heartread.variability.table import measure_table

        table = measure_table(self._intervals, window_s, step_s, windows, by_hour)
        if respiration:
            table["breaths_per_min"] = breathing_rates(*self._breathing, table)
        return table

    def hrv_spectrum(
        self,
        window_s: float | None = None,
        *,
        step_s: float | None = None,
        windows: Named | None = None,
        by_hour: bool = False,
    ) -> pd.DataFrame:
        """The spectrum that the band powers of `hrv` are taken from.

        Args:
            window_s, step_s, windows, by_hour: As for `hrv`.

        Returns:
            The density in ms²/Hz, with a row for each frequency up to 0.5 Hz and a column for each
            window.

        Example:
            >>> analysis.hrv_spectrum(windows={"rest": (0, 120)})["rest"].idxmax()
        """
        from heartread.variability.table import spectrum_table

        return spectrum_table(self._intervals, window_s, step_s, windows, by_hour)

    @cached_property
    def respiration(self) -> pd.DataFrame:
        """Breathing as each lead shows it, four times a second, with `time_s` as the index.

        The values are the change in the size of normal QRS complexes, in per cent. Whether they
        rise or fall as the patient breathes in depends on the lead.
        """
        import pandas as pd

        grid, waves = self._breathing
        return pd.DataFrame(waves, pd.Index(grid, name="time_s"), list(self.recording.leads))

    def plot(
        self,
        start_s: float = 0,
        end_s: float | None = None,
        leads: str | Sequence[str] | None = None,
        waves: bool = True,
    ) -> Plot:
        """A stretch on ECG paper, with each beat's label.

        Args:
            start_s, end_s: In seconds from the beginning. By default ten seconds are drawn.
            leads: The names of those to draw. By default up to three.
            waves: Whether to mark the P waves and the boundaries of QRS and T.

        Example:
            >>> analysis.plot(60, 70).save("strip.svg")
        """
        from heartread.report.plot import plot_analysis

        return plot_analysis(self, start_s, end_s, leads, waves)

    def with_edits(
        self, edits: Sequence[Edit], reviewed: bool = False, hrv: bool = True
    ) -> Analysis:
        # Undocumented, as only `review` makes edits. The beat models do not run again.
        findings = findings_of(self.recording, self.inference, self.at_rest, edits, hrv)
        return replace(self, reviewed=reviewed, **findings)

    def to_dict(self, patient_details: bool = False) -> dict[str, Any]:
        """The content of NAME.json.

        Args:
            patient_details: Whether to add `patient`: the id, date, age and sex that the input file
                gives.

        Example:
            >>> analysis.to_dict()["summary"]["n_beats"]
        """
        return content_of(self, patient_details)

    def save(
        self,
        folder: str | os.PathLike[str],
        name: str | None = None,
        *,
        html: bool = True,
        pdf: bool = False,
        patient_details: bool = False,
        patient: Mapping[str, str] | None = None,
    ) -> list[Path]:
        """Write the files that `heartread analyze` writes.

        Earlier results of the same recording are replaced, unless someone has changed them. Any
        other file of the same name is kept, and raises `InputError`.

        Args:
            folder: It is made if need be.
            name: Of the files, without a suffix. By default that of the recording's file, or
                `recording`.
            html, pdf: Whether to write the report in each form. `pdf` needs the extra of that name.
            patient_details: Whether the JSON and the report get the id, date, age and sex from the
                input file.
            patient: Lines for the report's title block, as label and text.

        Returns:
            The paths, that of the JSON first.

        Example:
            >>> analysis.save("out", patient={"Name": "Jane Roe"})
        """
        from heartread.results.outputs import Outputs, save

        outputs = Outputs(html, pdf, patient_details, patient)
        return list(save(self, Path(folder), self.name if name is None else name, outputs).values())

    def __repr__(self) -> str:
        return f"<Analysis of {self.name}: {self.status}, {self.summary.n_beats} beats>"

    def _repr_html_(self) -> str:
        from heartread.report.plot import analysis_html

        return analysis_html(self)

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.recording)

    @property
    def _delineator(self) -> Model:
        return self.available_models["waves"]

    @cached_property
    def _samples(self) -> Array:
        samples = np.round(self.reading.times * self.recording.fs).astype(np.int64)
        return np.asarray(np.minimum(samples, self.recording.n_samples - 1))

    @cached_property
    def _intervals(self) -> Intervals:
        return intervals_of(self.reading, normal_to_normal(self.reading, self.episodes))

    @cached_property
    def _breathing(self) -> tuple[Array, Array]:
        normal = self._intervals.normal
        sizes = cleaning.qrs_sizes(self.recording, self._samples[normal])
        return breathing_waves(self.reading.times[normal], sizes, self.recording.duration_s)

    @property
    def beat_columns(self) -> dict[str, Array]:
        beats = self.reading.beats
        return {
            **beat_columns(beats["time"], beats["kind"], beats["confidence"]),
            "sample": self._samples,
            "rr_ms": self._intervals.ms.round(3),
            "nn": self._intervals.normal,
            "quality": beats["quality"].astype(float).round(2),
        }


def analyze(
    recording: Recording,
    models: ModelLike | Iterable[ModelLike] = (),
    corrections: str | os.PathLike[str] | None = None,
    resting_at: float | None = None,
) -> Analysis:
    """Find and label every beat, find the rhythm's episodes, and diagnose a resting ECG.

    Args:
        recording: From `read` or `Recording`.
        models: Models or their folders. Each replaces the shipped one for its task.
        corrections: A file that `heartread review` wrote for this recording.
        resting_at: The second at which the ten seconds begin that diagnoses and measurements are
            taken from. By default a clean, typical stretch is chosen.

    Example:
        >>> analysis = heartread.analyze(heartread.read("holter.hea"))
        >>> analysis.beats["label"].value_counts()
    """
    if not isinstance(recording, Recording):
        raise InputError(
            f"analyze needs a Recording; got {type(recording).__name__}. "
            "Make one with heartread.read(path) or heartread.Recording(samples, fs)."
        )
    if corrections is not None and not Path(corrections).is_file():
        raise InputError(f"{corrections}: there is no such file. Check the path.")
    journal = None if corrections is None else Journal(Path(corrections), recording)
    edits, reviewed = (journal.edits, journal.reviewed) if journal else ([], False)
    chosen = choose_models(models)
    at_rest = RestingReader(recording, chosen, resting_at)
    found = run_models(recording, chosen)
    return Analysis(
        recording,
        found,
        available_models=chosen,
        at_rest=at_rest,
        reviewed=reviewed,
        **findings_of(recording, found, at_rest, edits),
    )
