"""A stretch of a recording on ECG paper, and how objects show themselves in a notebook."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from numbers import Real
from pathlib import Path

from heartread.analysis import Analysis
from heartread.errors import InputError
from heartread.leads import telling_leads, usual_spelling
from heartread.recording import Recording
from heartread.report import pdf, wording
from heartread.report.colours import COLOURS
from heartread.report.findings import findings
from heartread.report.paper import (
    STRIP_S,
    PaperStrip,
    drawn_leads,
    labelled_strips,
    mark_p_waves,
    signal_strips,
)
from heartread.report.rendering import render

LONGEST_PLOT_S = 600
_CAPTION_MM = 6
_WAVES = {
    "P": ("p_on_s", "p_off_s"),
    "QRS": ("qrs_on_s", "qrs_off_s"),
    "ST-T": ("qrs_off_s", "t_off_s"),
}
_BEATS_BEYOND_S = 1.0


@dataclass(frozen=True, repr=False)
class Plot:
    """A drawing at 25 mm/s, which a notebook shows when it is a cell's last value.

    Attributes:
        svg: The drawing as text.

    Example:
        >>> analysis.plot(60, 70).save("strip.svg")
    """

    svg: str
    _sheets: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as the suffix says: `.svg`, or with the `pdf` extra `.png` or `.pdf`.

        Args:
            path: The file, which is replaced if it exists.

        Example:
            >>> analysis.plot(60, 70).save("strip.svg")
        """
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                path.write_text(self.svg, "utf-8")
            case ".png":
                path.write_bytes(pdf.render_png(self.svg))
            case ".pdf":
                path.write_bytes(pdf.render_pdf(self._sheets))
            case _:
                raise InputError(f"{path}: a plot is saved as .svg, .png or .pdf.")

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<Plot: a notebook shows it; elsewhere, save('plot.svg') writes it>"


def plot_recording(
    recording: Recording,
    start_s: float = 0,
    end_s: float | None = None,
    leads: str | Sequence[str] | None = None,
) -> Plot:
    """The signal alone.

    Args:
        recording: What to draw.
        start_s: Where to begin, in seconds from the start.
        end_s: Where to end, at most ten minutes later. By default, after ten seconds.
        leads: Their names. By default, the three that tell most.

    Example:
        >>> plot_recording(recording, 60, 80, leads=["II", "V1"])
    """
    stretch = _stretch(recording, start_s, end_s)
    return _plot(recording, signal_strips(recording, *stretch, _places(recording, leads)))


def plot_analysis(
    analysis: Analysis,
    start_s: float = 0,
    end_s: float | None = None,
    leads: str | Sequence[str] | None = None,
    waves: bool = True,
) -> Plot:
    """The signal with its labels, intervals and episodes.

    Args:
        analysis: What to draw.
        start_s: Where to begin, in seconds from the start.
        end_s: Where to end, at most ten minutes later. By default, after ten seconds.
        leads: Their names. By default, the three that tell most.
        waves: Whether to mark P waves, and to shade each beat's P wave, QRS and ST-T.

    Example:
        >>> plot_analysis(analysis, 60, 80).save("run.svg")
    """
    recording = analysis.recording
    stretch = _stretch(recording, start_s, end_s)
    places = drawn_leads(analysis) if leads is None else _places(recording, leads)
    strips = labelled_strips(analysis, *stretch, places)
    if waves:
        _mark_waves(strips, analysis)
    return _plot(recording, strips)


def recording_html(recording: Recording) -> str:
    """Its length, rate and leads, over its first ten seconds."""
    plot = plot_recording(recording)
    return render("notebook.html", name=recording.name, recording=recording, rows=[], plot=plot)


def analysis_html(analysis: Analysis) -> str:
    """Its conclusion and findings, over the start of its gravest episode or of the recording."""
    rows = [
        *((topic, text, None, False) for topic, text in wording.conclusion(analysis)),
        *((f.topic, f.text, COLOURS.get(f.style), f.doubtful) for f in findings(analysis)),
        *(("Note", warning, None, False) for warning in analysis.warnings),
    ]
    plot = None
    if analysis.has_signal:
        found = [episode for episode in analysis.episodes if episode.category.is_finding]
        gravest = max(found, key=lambda e: (e.category.severity, e.duration_s), default=None)
        latest = max(analysis.recording.duration_s - STRIP_S, 0)
        start_s = min(max(gravest.start_s - 2, 0), latest) if gravest else 0
        plot = plot_analysis(analysis, start_s, waves=False)
    return render(
        "notebook.html", name=analysis.name, recording=analysis.recording, rows=rows, plot=plot
    )


def _stretch(recording: Recording, start_s: float, end_s: float | None) -> tuple[float, float]:
    total = recording.duration_s
    if not (isinstance(start_s, Real) and 0 <= start_s < total):
        raise InputError(
            f"`start_s=` must be from 0 to before the end at {total:g} s; got {start_s!r}."
        )
    end_s = start_s + STRIP_S if end_s is None else end_s
    if not (isinstance(end_s, Real) and 0 < min(end_s, total) - start_s <= LONGEST_PLOT_S):
        raise InputError(
            f"`end_s=` must lie after `start_s=`, by at most {LONGEST_PLOT_S} s; "
            f"got {start_s!r} and {end_s!r}."
        )
    return float(start_s), float(min(end_s, total))


def _places(recording: Recording, leads: str | Sequence[str] | None) -> list[int]:
    if leads is None:
        return telling_leads(recording.leads)
    names = [usual_spelling(str(name)) for name in ([leads] if isinstance(leads, str) else leads)]
    if not names or not set(names) <= set(recording.leads):
        raise InputError(f"`leads=` must be among {', '.join(recording.leads)}; got {leads!r}.")
    return [recording.leads.index(name) for name in names]


def _mark_waves(strips: Sequence[PaperStrip], analysis: Analysis) -> None:
    start_s, end_s = strips[0].start_s - _BEATS_BEYOND_S, strips[-1].end_s + _BEATS_BEYOND_S
    table = analysis.waves_between(max(start_s, 0), end_s)
    for strip in strips:
        mark_p_waves(strip, analysis.reading, analysis.episodes)
        strip.waves = [
            (strip.span(start, end), name)
            for name, columns in _WAVES.items()
            for start, end in table[list(columns)].to_numpy().tolist()
            if start < strip.end_s and end > strip.start_s
        ]


def _plot(recording: Recording, strips: Sequence[PaperStrip]) -> Plot:
    *tops, height = accumulate((strip.height + _CAPTION_MM for strip in strips), initial=0)
    values = {"name": recording.name, "caption_mm": _CAPTION_MM}
    whole = render(
        "plot.svg",
        rows=zip(strips, tops, strict=True),
        width=strips[0].width,
        height=height,
        **values,
    )
    return Plot(whole, render("plot.html", strips=strips, **values))
