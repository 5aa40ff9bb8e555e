"""What the page shows, as plain data."""

from collections import Counter
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from heartread.analysis import Analysis
from heartread.arrays import Array, nearest, spread
from heartread.beats.reading import Reading
from heartread.beats.vocabulary import KINDS
from heartread.corrections.beats import SAME_BEAT_S
from heartread.files import escaped
from heartread.leads import telling_leads
from heartread.report import reasons, templates, traces
from heartread.report.findings import findings
from heartread.report.wording import BEAT_NAMES, Clock, family_name
from heartread.review import places, words
from heartread.review.session import ReviewSession
from heartread.rhythm.doubts import SURE
from heartread.rhythm.episodes import CATEGORIES, by_lane, conducted_p_waves
from heartread.rhythm.periods import by_period, count_in

WIDEST_S, WIDEST_WITH_WAVES_S = 300, 30
_POINTS, _TREND_BINS, _N_DOUBTS = 2400, 500, 60
_PAGE = 16
_WAVES = {
    "P": ["p_on_s", "p_off_s"],
    "QRS": ["qrs_on_s", "qrs_off_s"],
    "ST-T": ["qrs_off_s", "t_off_s"],
}
Content = dict[str, Any]


def setting(session: ReviewSession) -> Content:
    """What no correction changes."""
    recording = session.preview.recording
    codes = {kind.symbol: kind.label for kind in KINDS}
    return {
        "name": escaped(session.name),
        "duration": recording.duration_s,
        "leads": [*map(escaped, recording.leads)],
        "calibrated": recording.calibrated,
        "first_leads": telling_leads(recording.leads),
        "clock": vars(Clock.of(session.preview)),
        "labels": [
            {"symbol": symbol, "style": codes[symbol], **label._asdict()}
            for symbol, label in words.LABELS.items()
        ],
        "marks": [button._asdict() for button in words.MARKS],
        "categories": {
            row.key: {"name": row.name, "shaded": row.form == "stretch"} for row in CATEGORIES
        },
        "families": [
            {
                "name": family_name(family, session.machine, session.preview.episodes),
                "split": ", ".join(filter(None, [family.timing, "doubtful" * family.doubtful])),
            }
            for family in session.families
        ],
    }


def state(session: ReviewSession) -> Content:
    """What any correction may change."""
    analysis, journal = session.analysis, session.journal
    counts, clock = Counter(e.category.key for e in analysis.episodes), Clock.of(analysis)
    targets = [(row.key, row.name, counts[row.key]) for row in CATEGORIES]
    targets += [
        (label, f"{BEAT_NAMES[label]} beats", count)
        for label, count in analysis.summary.beats_by_label.items()
    ]
    return {
        "findings": [
            row._asdict() | {"severity": row.severity.name.lower()}
            for row in findings(replace(analysis, reviewed=journal.reviewed))
        ],
        "targets": [(key, f"{name} ({count:,})") for key, name, count in targets if count],
        "undo": [words.described(edit, clock) for edit in journal.edits[-1:]],
        "redo": [words.described(edit, clock) for edit in journal.undone[-1:]],
        "reviewed": journal.reviewed,
        "families": [*map(_family, session.family_counts(analysis.reading))],
        "doubts": _beats(analysis, doubts(analysis.reading, _N_DOUBTS)),
        "trend": _trend(analysis),
    }


def signal(
    analysis: Analysis,
    start_s: float,
    width_s: float,
    leads: list[int],
    row_mm: float,
    filtered: bool = False,
    waves: bool = False,
) -> Content:
    """Each lead gets the gain at which it fits `row_mm`."""
    recording, reading, end_s = analysis.recording, analysis.reading, start_s + width_s
    first, stop = round(start_s * recording.fs), round(end_s * recording.fs) + 1
    if filtered:
        samples = analysis.cleaned(first / recording.fs, stop / recording.fs)
    else:
        samples = recording.read(first, stop)
    at, samples = traces.envelope(samples[:, leads], _POINTS)
    rows = np.arange(*np.searchsorted(reading.times, [start_s, end_s]))
    extents = np.array([traces.extent(lead) for lead in samples.T])
    sizes = np.ptp(extents, axis=1)
    may_enlarge = len(rows) > 0 and sizes.max() < traces.SMALL_MV  # or asystole would look like VF
    episodes = [e for e in analysis.episodes if e.start_s < end_s and e.end_s > start_s]
    return {
        "times": _numbers((first + at) / recording.fs),
        "leads": [
            {
                "values": _numbers(values),
                "middle": float(extent.mean()),
                "gain": traces.gain_for(float(size), row_mm, may_enlarge),
            }
            for values, extent, size in zip(samples.T, extents, sizes, strict=True)
        ],
        "beats": _beats(analysis, rows),
        "episodes": [places.of_episode(analysis, episode) for episode in episodes],
        **(_waves(analysis, start_s, end_s) if waves and width_s <= WIDEST_WITH_WAVES_S else {}),
    }


def _waves(analysis: Analysis, start_s: float, end_s: float) -> Content:
    reading = analysis.reading
    rows = slice(*np.searchsorted(reading.p_waves, [start_s, end_s]))
    conducted = conducted_p_waves(reading, analysis.episodes)
    table = analysis.waves_between(start_s, end_s)
    intervals = table[["pr_ms", "qrs_ms", "qt_ms"]].to_numpy(float)
    return {
        "p_waves": [*zip(reading.p_waves[rows].tolist(), conducted[rows].tolist(), strict=True)],
        "waves": [
            (name, *span)
            for name, ends in _WAVES.items()
            for span in table[ends].dropna().to_numpy().tolist()
        ],
        "intervals": [
            (time, *_numbers(row))
            for time, row in zip(reading.times[table.index].tolist(), intervals, strict=True)
        ],
    }


def beat_evidence(analysis: Analysis, time_s: float) -> Content | None:
    reading = analysis.reading
    row = int(nearest(np.array([time_s]), reading.times, 1e-3)[0])
    if row < 0 or (evidence := analysis.beat_evidence(row)) is None:
        return None
    times, weights = np.reshape(evidence.attended, (-1, 2)).T
    rows = nearest(times, reading.times, SAME_BEAT_S)
    lead = int(np.argmax(evidence.lead_weights))
    return {
        "sentences": reasons.sentences(analysis, row, evidence),
        "parts": [asdict(part) for part in evidence.parts],
        "attended": gallery(analysis, rows[rows >= 0], lead),
        "weights": weights[rows >= 0].tolist(),
    }


def gallery(analysis: Analysis, rows: Array, lead: int) -> list[Content]:
    drawn = templates.sketches(analysis.recording, analysis.reading.times[rows, None], lead)
    return [beat | vars(sketch) for beat, sketch in zip(_beats(analysis, rows), drawn, strict=True)]


def members(session: ReviewSession, number: int, page: int, lead: int) -> list[Content]:
    preview = session.preview
    rows = session.rows(session.families[number], preview.reading)
    return gallery(preview, page_of(rows, page), lead)


def doubts(reading: Reading, count: int) -> Array:
    """The rows of the least certain beats that nobody has labelled."""
    confidence = np.where(reading.beats["corrected"], np.float32(2), reading.beats["confidence"])
    bound = np.partition(confidence, count)[count] if count < len(confidence) else 1
    rows = np.flatnonzero(confidence <= min(bound, 1))
    return np.asarray(rows[np.argsort(confidence[rows], kind="stable")][:count])


def page_of(rows: Array, page: int) -> Array:
    """Every page is spread over the whole recording."""
    n_pages = max(-(-len(rows) // _PAGE), 1)
    return rows[page % n_pages :: n_pages]


def template(session: ReviewSession, number: int, lead: int) -> Content:
    times = session.machine.times[spread(session.families[number].members, templates.N_OVERLAID)]
    return vars(templates.sketches(session.preview.recording, [times], lead)[0])


def _family(counts: Array) -> Content:
    kind, count = counts.sum(axis=1).argmax(), int(counts.sum())
    return {
        "count": count,
        "style": KINDS[kind].label if count else "unreadable",
        "letter": words.LABEL_OF_KIND[kind].letter if count else "deleted",
        "corrected": bool(count and not counts[:, 0].any()),
    }


def _beats(analysis: Analysis, rows: Array) -> list[Content]:
    beats = analysis.reading.beats[rows][["time", "kind", "confidence", "corrected"]].tolist()
    intervals = _numbers(analysis.reading.intervals[rows])
    return [
        {
            "time": time,
            "style": KINDS[kind].label,
            **words.LABEL_OF_KIND[kind]._asdict(),
            "confidence": round(confidence, 4),
            "doubtful": confidence < SURE,
            "corrected": corrected,
            "interval": interval,
        }
        for (time, kind, confidence, corrected), interval in zip(beats, intervals, strict=True)
    ]


def _trend(analysis: Analysis) -> Content:
    duration = analysis.summary.duration_s
    edges = np.linspace(0, duration, min(int(duration / 2) + 1, _TREND_BINS) + 1)
    bins = by_period(analysis.reading, analysis.episodes, edges)
    lanes = [
        (row.key, name, count_in(edges, spans))
        for name, (row, spans) in by_lane(analysis.episodes).items()
    ]
    lanes += [("V", "V beats", bins["n_ventricular"]), ("S", "S beats", bins["n_supraventricular"])]
    return {
        **{name: _numbers(bins[f"{name}_heart_rate_bpm"]) for name in ("min", "mean", "max")},
        "lanes": [
            (style, name, np.flatnonzero(counts).tolist())
            for style, name, counts in lanes
            if counts.any()
        ],
    }


def _numbers(values: Array) -> list[float | None]:
    """JSON has no NaN."""
    rounded = values.astype(float).round(6)
    return list(np.where(np.isfinite(values), rounded, None).tolist())  # type: ignore[call-overload]
