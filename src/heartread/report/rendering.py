"""The templates in `markup/`, with the filters and constants that they use."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from heartread.report import paper, templates, traces, wording
from heartread.report.colours import LABEL_COLOURS, WAVE_COLOURS


def render(template: str, /, **values: object) -> str:
    return _environment().get_template(f"{template}.jinja").render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("heartread.report", "markup"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for name in ("duration", "percent", "share", "counted"):
        environment.filters[name] = getattr(wording, name)
    environment.filters["css_text"] = _css_text
    environment.globals.update(
        grid_path=traces.grid_path,
        MM_PER_S=traces.MM_PER_S,
        MARGIN_MM=traces.MARGIN_MM,
        LABELS_MM=paper.LABELS_MM,
        LABEL_COLOURS=LABEL_COLOURS,
        WAVE_COLOURS=WAVE_COLOURS,
        SKETCH_MM=(templates.WIDTH_MM, templates.HEIGHT_MM),
    )
    return environment


def _css_text(text: str) -> str:
    """For a string in a style sheet, where HTML's escapes mean nothing."""
    return "".join(c if c.isalnum() or c == " " else f"\\{ord(c):06x} " for c in text)
