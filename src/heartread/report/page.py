"""The report: one HTML file that needs nothing else."""

from collections.abc import Mapping

from heartread.analysis import Analysis
from heartread.holter import Holter
from heartread.report import (
    colours,
    distributions,
    sheet,
    strips,
    tables,
    templates,
    trend,
    wording,
)
from heartread.report.findings import findings
from heartread.report.plain_words import plain_words
from heartread.report.rendering import render
from heartread.rhythm.episodes import Severity
from heartread.version import __version__

_LONGEST_IN_MARGIN = 60


def render_page(analysis: Analysis, name: str, patient: Mapping[str, str] | None = None) -> str:
    """The report as HTML.

    Args:
        analysis: What to report.
        name: The recording's name, which heads the page and every printed sheet.
        patient: Labels and texts for the title block. The first two head every sheet too.

    Example:
        >>> html = render_page(analysis, "night", {"Name": "Jane Roe", "Born": "1950-03-04"})
    """
    patient = {str(label): str(text) for label, text in (patient or {}).items()}
    found, drawn = findings(analysis), strips.report_strips(analysis)
    heads = [name, *list(patient.values())[:2]]
    return render(
        "page.html",
        name=name,
        patient=patient,
        running_head=" · ".join(text[:_LONGEST_IN_MARGIN] for text in heads),
        version=__version__,
        colours=colours.stylesheet(),
        analysis=analysis,
        clock=wording.Clock.of(analysis),
        warnings=list(map(wording.without_hints, analysis.warnings)),
        findings=found,
        grave=[finding for finding in found if finding.severity >= Severity.SERIOUS],
        plain=plain_words(analysis),
        tiles=tables.tiles(analysis),
        panels=list(tables.panels(analysis)),
        time_axis=trend.time_axis(analysis),
        chart_width=trend.WIDTH,
        rate_charts=trend.rate_charts(analysis),
        periods=tables.periods(analysis),
        holter=analysis.holter and _holter_parts(analysis, analysis.holter),
        resting=analysis.resting,
        families=templates.family_cards(analysis),
        strips=drawn,
        key=strips.key(drawn),
        is_whole=strips.is_drawn_whole(analysis),
        episodes=tables.episode_list(analysis),
        **_resting_parts(analysis),
    )


def _holter_parts(analysis: Analysis, holter: Holter) -> dict[str, object]:
    clock = wording.Clock.of(analysis)
    return {
        "charts": list(trend.interval_charts(holter.averaged_beats, analysis.summary.duration_s)),
        "intervals": tables.averaged_intervals(holter, clock),
        "plots": list(distributions.interval_plots(holter)),
        "plot_size": distributions.SIZE,
        "day_against_night": tables.day_against_night(holter),
        "shapes": tables.ventricular_shapes(holter),
    }


def _resting_parts(analysis: Analysis) -> dict[str, object]:
    if (resting := analysis.resting) is None:
        return {}
    drawn = sheet.twelve_lead_sheet(analysis)
    return {
        "measurements": wording.measurements(resting.measurements),
        "sheet": drawn,
        "probabilities": tables.probabilities(resting),
        "amplitudes": tables.amplitudes(resting),
        "evidence": sheet.evidence_overlays(analysis, drawn.panels if drawn else ()),
        "attention": list(sheet.attention_overlays(resting, drawn.panels)) if drawn else [],
    }
