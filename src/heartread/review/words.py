"""The page's words for labels and marks. Buttons, messages and the signal all take them here."""

from typing import Any, NamedTuple

from heartread.beats.vocabulary import KINDS
from heartread.corrections.edits import BeatEdit, Edit, GroupEdit, RulingEdit, StretchEdit
from heartread.report.wording import Clock, counted, duration
from heartread.rhythm.episodes import CATEGORY_BY_KEY


class BeatLabel(NamedTuple):
    letter: str
    """On its button, on the signal, and as its key."""
    name: str


class MarkButton(NamedTuple):
    key: str
    name: str
    style: str
    """The category whose colour it takes."""
    edit: dict[str, Any]
    """All of the edit but its times."""


LABELS = {  # by WFDB code
    "N": BeatLabel("N", "normal"),
    "L": BeatLabel("L", "left bundle branch block"),
    "R": BeatLabel("R", "right bundle branch block"),
    "A": BeatLabel("S", "supraventricular premature"),
    "S": BeatLabel("O", "other supraventricular: junctional or escape"),
    "V": BeatLabel("V", "ventricular premature"),
    "E": BeatLabel("E", "ventricular escape"),
    "F": BeatLabel("F", "fusion"),
    "/": BeatLabel("P", "paced"),
}
LABEL_OF_KIND = [LABELS.get(kind.symbol, BeatLabel("P", "paced fusion")) for kind in KINDS]

MARKS = (
    MarkButton("A", "AF", "af", {"mark": "af"}),
    MarkButton("T", "Flutter", "atrial_flutter", {"mark": "flutter"}),
    MarkButton("W", "VF", "vf", {"mark": "vf"}),
    MarkButton("Q", "Pause", "pause", {"mark": "pause"}),
    *(
        MarkButton(
            f"{n}", f"AV block {n}°", "av_block", {"kind": "av_block", "present": True, "degree": n}
        )
        for n in (2, 3)
    ),
    MarkButton("U", "Unreadable", "unreadable", {"mark": "unreadable"}),
    MarkButton("Shift+A", "Not AF", "", {"mark": "not_af"}),
    MarkButton("Shift+W", "Not VF", "", {"mark": "not_vf"}),
    MarkButton("Shift+U", "Readable", "", {"mark": "readable"}),
)


def described(edit: Edit, clock: Clock) -> str:
    """What an action did, and where."""
    if isinstance(edit, BeatEdit):
        return _labelled(edit, clock)
    if not isinstance(edit, GroupEdit):
        size = duration(edit.end_s - edit.start_s)
        return f"{size} from {clock(edit.start_s)} marked {_mark_name(edit)}"
    if edit.action == "label" and isinstance(step := edit.steps[0], BeatEdit):
        return _labelled(step, clock)
    category = CATEGORY_BY_KEY.get(edit.category or "")
    name = category.name if category else "Episode"
    if edit.action == "move":
        return f"{name} moved to {clock(edit.start_s)} – {clock(edit.end_s)}"  # noqa: RUF001
    return f"{name} at {clock(edit.start_s)} rejected{_consequence(edit)}"


def _labelled(edit: BeatEdit, clock: Clock) -> str:
    place = f"{'at' if len(edit.times) == 1 else 'from'} {clock(min(edit.times, default=0))}"
    return f"{counted(len(edit.times), 'beat')} {place} {_label_name(edit.symbol)}"


def _label_name(symbol: str) -> str:
    if not symbol:
        return "deleted"
    label = LABEL_OF_KIND[[kind.symbol for kind in KINDS].index(symbol)]
    return f"labelled {label.letter} ({label.name})"


def _mark_name(edit: StretchEdit | RulingEdit) -> str:
    said = edit.model_dump(exclude={"start_s", "end_s"})
    names = (button.name for button in MARKS if button.edit == said)
    return next(names, None) or str(said.get("mark") or said["kind"]).replace("_", " ")


def _consequence(edit: GroupEdit) -> str:
    step = edit.steps[0]
    if isinstance(step, BeatEdit):
        return f": {counted(len(step.times), 'beat')} {_label_name(step.symbol)}"
    return f": marked {_mark_name(step)}" if isinstance(step, StretchEdit) else ""
