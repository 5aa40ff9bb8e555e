"""A resting ECG as the page shows it: the report's own sheet, conclusion and measurements."""

from dataclasses import asdict

from heartread.analysis import Analysis
from heartread.report import sheet, traces, wording
from heartread.review.views import Content


def resting(analysis: Analysis) -> Content:
    """With the warnings, which say why there is no conclusion where there is none."""
    content: Content = {"warnings": analysis.warnings}
    if (found := analysis.resting) is None:
        return content
    conclusion, drawn = found.conclusion, sheet.twelve_lead_sheet(analysis)
    return content | {
        "start": found.start_s,
        "end": found.end_s,
        "headline": conclusion.headline,
        "severity": conclusion.severity.name.lower(),
        "findings": [
            {
                "text": finding.text,
                "severity": finding.severity.name.lower(),
                "doubtful": finding.doubtful,
                "category": finding.category,
                "has_evidence": bool(finding.label),
            }
            for finding in conclusion.findings
        ],
        "caveat": conclusion.caveat,
        "measurements": wording.measurements(found.measurements),
        "sheet": drawn and asdict(drawn) | {"margin": traces.MARGIN_MM},
    }


def evidence(analysis: Analysis) -> dict[str, Content]:
    """By the text of each finding, what the diagnosis model relied on, as shades on the sheet."""
    drawn = sheet.twelve_lead_sheet(analysis)
    overlays = sheet.evidence_overlays(analysis, drawn.panels if drawn else ())
    return {overlay.title: asdict(overlay) for overlay in overlays}
