"""Reading a resting ECG: its leads, diagnoses, measurements and conclusion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from heartread.arrays import Array
from heartread.beats.reading import Reading
from heartread.diagnosis.beat_facts import BeatFacts, second_opinion
from heartread.diagnosis.conclusion import CAVEAT, Conclusion, Observations, conclude
from heartread.diagnosis.electrodes import find_swap
from heartread.diagnosis.lead_sets import (
    ALL_LEADS,
    CHEST,
    INDEPENDENT,
    LIMB,
    StandardLeads,
    lead_mask,
    lead_sets_within,
    standard_leads,
)
from heartread.diagnosis.measurements import (
    Amplitudes,
    Measurements,
    Waves,
    measure,
    p_wave_steadiness,
)
from heartread.diagnosis.parts import FEWEST_BEATS, QRS_AT, Parts, implausible_scale
from heartread.diagnosis.rhythm_findings import has_pr_interval, is_ventricular
from heartread.diagnosis.statements import Diagnosis, diagnoses, present_statements, run_graph
from heartread.diagnosis.strip import RESTING_S, Span, candidate_strips
from heartread.diagnosis.vocabulary import RHYTHM
from heartread.errors import InputError
from heartread.leads import TWELVE, is_known_lead
from heartread.models import Model, Models
from heartread.recording import Recording
from heartread.rhythm.episodes import Episode
from heartread.signal.resting import FINE_FS, SHORTEST_S, STRIP_S, band_pass
from heartread.waves.boundaries import Boundaries, delineate_averages

_SECOND_OPINION_UP_TO_S = 1.5 * STRIP_S
_STEADY = 5
_ONE_STRETCH = "Diagnoses and measurements are of ten seconds, and assume standard electrode sites."


class NotDiagnosable(Exception):
    """Says why not, and what would help."""


@dataclass(frozen=True, eq=False)
class Resting:
    start_s: float
    end_s: float
    lead_set: str
    """The leads that the diagnosis model read."""
    diagnoses: list[Diagnosis]
    measurements: Measurements
    amplitudes: dict[str, Amplitudes]
    """For each usable lead, which may be more than the model read."""
    left_out: dict[str, str]
    """The leads that are `flat` or `noisy`."""
    conclusion: Conclusion
    warnings: list[str]
    model: Model
    parts: Parts
    """As the model read them."""
    signal: Array
    """`(8, time)` at FINE_FS, with every usable lead."""
    waves: Waves


@dataclass(frozen=True, eq=False)
class Prepared:
    """Up to ten seconds, ready for a diagnosis model."""

    leads: StandardLeads
    lead_set: str
    whole: Parts
    """With every usable lead."""

    @property
    def parts(self) -> Parts:
        whole_set = self.lead_set == ALL_LEADS
        return self.whole if whole_set else self.whole.masked(lead_mask(self.lead_set))


def prepare(strip: Recording, times: Array, model: Model) -> Prepared:
    """From up to ten seconds and the `times` of their beats. May raise `NotDiagnosable`."""
    leads = standard_leads(strip.read(), strip.leads, strip.fs, times)
    lead_set = _lead_set(leads, strip.leads, model)
    if not strip.calibrated:
        raise NotDiagnosable("the file gives no voltage scale. Correct its gain.")
    if strip.duration_s < SHORTEST_S or len(times) < FEWEST_BEATS:
        raise NotDiagnosable(
            f"they need {SHORTEST_S} s of unbroken, readable ECG with {FEWEST_BEATS} beats or more."
        )
    rows = np.isin(INDEPENDENT, list(leads.known))
    filtered = band_pass(leads.samples[rows], strip.fs)
    signal = np.zeros((len(rows), filtered.shape[1]), np.float32)
    signal[rows] = filtered
    if problem := implausible_scale(filtered):
        raise NotDiagnosable(problem)
    return Prepared(leads, lead_set, Parts.of(signal, times))


@dataclass(frozen=True, eq=False)
class _Strip:
    """What the two models say of a strip, which depends on its beats' times alone."""

    prepared: Prepared
    diagnoses: list[Diagnosis]
    boundaries: Boundaries


class RestingReader:
    """Reads one recording as a resting ECG, before and after a reviewer's corrections."""

    def __init__(self, recording: Recording, models: Models, start_s: float | None = None) -> None:
        """`start_s` is where the user wants the ten seconds to begin."""
        if start_s is not None and not (
            isinstance(start_s, Real) and 0 <= start_s < recording.duration_s
        ):
            raise InputError(
                f"`resting_at=` must be seconds within the recording's {recording.duration_s:g} s; "
                f"got {start_s!r}."
            )
        self._recording, self._models, self._start_s = recording, models, start_s
        self._known: dict[tuple[Span, bytes], _Strip] = {}

    @property
    def applies(self) -> bool:
        """False for monitoring with no limb lead, of which nobody expects a diagnosis."""
        standard = any(lead in LIMB for lead in self._recording.leads)
        return standard or self._start_s is not None or self._recording.duration_s <= RESTING_S

    def with_second_opinion(self, reading: Reading) -> Reading:
        """As `beat_facts.second_opinion`, where the strip is nearly all of the recording."""
        if reading.duration_s > _SECOND_OPINION_UP_TO_S:
            return reading
        try:
            _, rows, strip = self._best_strip(reading)
        except NotDiagnosable:
            return reading
        typical = rows[strip.prepared.whole.typical]
        return second_opinion(reading, strip.diagnoses, typical, strip.boundaries.qrs_ms.item())

    def read(self, reading: Reading, episodes: Sequence[Episode]) -> Resting:
        """May raise `NotDiagnosable`."""
        span, rows, strip = self._best_strip(reading)
        prepared, answers, found = strip.prepared, strip.diagnoses, strip.boundaries
        whole, leads, model = prepared.whole, prepared.leads, self._models["diagnosis"]
        facts = BeatFacts.of(reading, episodes, rows, whole.typical)
        interval_s = float(np.diff(whole.positions).mean()) / FINE_FS
        has_pr = has_pr_interval(present_statements(answers), facts, round(60 / interval_s))
        if not (has_pr and p_wave_steadiness(whole, found) >= _STEADY):
            absent = np.full(1, np.nan)
            found = replace(found, p_on=absent, p_peak=absent, p_off=absent)
        measured, amplitudes = measure(whole.long_beat, found, interval_s, _measurable(leads))
        waves, warnings, swap = Waves.of(found), _lead_warnings(leads, prepared.lead_set), None
        if not is_ventricular(facts) and (placement := find_swap(leads, whole.fine_beat)):
            swap = placement.name
            warnings.append(placement.message)
            answers = [d if d.label in RHYTHM else replace(d, present=None) for d in answers]
            measured = replace(measured, axis_deg=None, p_axis_deg=None, t_axis_deg=None)
        limit, patient = _limit(leads, prepared.lead_set), self._recording.patient
        conclusion = conclude(
            Observations(
                answers, measured, facts, amplitudes, patient, model.card.abnormal, limit, swap
            )
        )
        if reading.duration_s > RESTING_S:
            conclusion = replace(conclusion, caveat=f"{_ONE_STRETCH} {CAVEAT}")
        return Resting(
            *span,
            lead_set=prepared.lead_set,
            diagnoses=answers,
            measurements=measured,
            amplitudes=amplitudes,
            left_out=dict.fromkeys(leads.dead, "flat") | dict.fromkeys(leads.noisy, "noisy"),
            conclusion=conclusion,
            warnings=warnings,
            model=model,
            parts=prepared.parts,
            signal=whole.signal,
            waves=waves,
        )

    def _best_strip(self, reading: Reading) -> tuple[Span, Array, _Strip]:
        """Its span, its rows of the beats, and what it shows."""
        spans = candidate_strips(reading, self._start_s)
        span = self._with_most_leads(spans, reading) if len(spans) > 1 else spans[0]
        rows, times = _beats_in(span, reading)
        if (key := (span, times.tobytes())) not in self._known:
            if (span[1] - span[0]) * self._recording.fs < 1:
                raise NotDiagnosable("none of the ECG is readable there.")
            model = self._models["diagnosis"]
            prepared = prepare(self._recording.crop(*span), times, model)
            inputs = {name: values[None] for name, values in prepared.parts.inputs().items()}
            answers = diagnoses(model, run_graph(model, inputs)[0], prepared.lead_set)
            beat = prepared.whole.long_beat[np.isin(INDEPENDENT, list(prepared.leads.known))]
            found = delineate_averages(beat[None], FINE_FS, QRS_AT, self._models["waves"])
            self._known[key] = _Strip(prepared, answers, found)
        return span, rows, self._known[key]

    def _with_most_leads(self, spans: Sequence[Span], reading: Reading) -> Span:
        counts = []
        for span in spans:
            strip = self._recording.crop(*span)
            leads = standard_leads(strip.read(), strip.leads, strip.fs, _beats_in(span, reading)[1])
            if not leads.should_repeat:
                return span
            counts.append((bool(lead_sets_within(leads.known)), len(leads.usable)))
        return spans[counts.index(max(counts))]


def _beats_in(span: Span, reading: Reading) -> tuple[Array, Array]:
    """Their rows, and their times from its start."""
    rows = np.arange(*np.searchsorted(reading.times, span))
    return rows, reading.times[rows] - span[0]


def _lead_set(leads: StandardLeads, names: Sequence[str], model: Model) -> str:
    if not any(map(is_known_lead, names)):
        raise NotDiagnosable(
            "the leads have no names. Name them in the order of the columns, "
            "as in --leads I,II,V1 or leads=['I', 'II', 'V1']."
        )
    for lead_set in lead_sets_within(leads.known):
        if lead_set in model.card.calibration:
            return lead_set
    usable = [name for name in names if name not in (*leads.dead, *leads.noisy)]
    if not usable:
        raise NotDiagnosable("every lead is flat, noisy, or missing for much of the time.")
    raise NotDiagnosable(
        f"the model is not validated for these leads ({', '.join(usable)}). "
        "It needs at least the standard lead I or II."
    )


def _measurable(leads: StandardLeads) -> list[str]:
    limb = LIMB if leads.known >= {"I", "II"} else [name for name in LIMB if name in leads.known]
    return [*limb, *(name for name in CHEST if name in leads.known)]


def _limit(leads: StandardLeads, lead_set: str) -> str | None:
    if leads.should_repeat:
        lost = [name for name in TWELVE if name in (*leads.dead, *leads.noisy)]
        return f"Unusable, and left out: {', '.join(lost)}"
    if lead_set != ALL_LEADS:
        return f"Too few leads to show that the ECG is normal ({lead_set})"
    return None


def _lead_warnings(leads: StandardLeads, lead_set: str) -> list[str]:
    fewer = (
        f"The diagnoses rest on fewer than twelve leads ({lead_set}). Only those validated for "
        "these leads are reported, and the rest cannot be ruled out."
    )
    return [*leads.warnings, *[fewer] * (lead_set != ALL_LEADS)]
