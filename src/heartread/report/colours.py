"""The colours of beat labels and episodes, as a style sheet for the report and the review page."""

from importlib.resources import files

from heartread.rhythm.episodes import CATEGORIES

LABEL_COLOURS = {"N": "#3d4754", "S": "#0b62c4", "V": "#c8102e", "F": "#8338b5", "Q": "#087f5b"}
WAVE_COLOURS = {"P": "#087f5b", "QRS": "#0b62c4", "ST-T": "#d99400"}
COLOURS = LABEL_COLOURS | {row.key: row.colour for row in CATEGORIES}


def stylesheet() -> str:
    """An element whose class is a label or a category's key gets its colour as `--ink`."""
    inks = "".join(f".{style} {{ --ink: {colour}; }}\n" for style, colour in COLOURS.items())
    return (files("heartread.report") / "markup" / "colours.css").read_text("utf-8") + inks
