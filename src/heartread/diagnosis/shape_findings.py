"""A conclusion's lines on the shape of a conducted beat: statements and measurements."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from heartread.diagnosis.finding import WORTH_NAMING, Finding, likeliest, stated
from heartread.diagnosis.lead_sets import CHEST, LIMB
from heartread.diagnosis.measurements import Amplitudes, Measurements
from heartread.diagnosis.statements import Diagnosis
from heartread.diagnosis.vocabulary import (
    NORMAL,
    PARENTS,
    RHYTHM,
    STATEMENTS,
    SUPERCLASSES,
    code_of,
)

SHAPES = frozenset(map(code_of, {*STATEMENTS} - {*RHYTHM})) - {
    *("NORM", "PVC", "PAC", "PRC(S)", "2AVB", "3AVB")
}
WIDE_QRS = ("CLBBB", "CRBBB", "ILBBB", "IRBBB", "IVCD", "WPW")
WIDE_MS = 126
_COMPLETE, _COMPLETE_MS = ("CLBBB", "CRBBB"), 116
NEED_P_WAVES = ("1AVB", "LPR", "LAO/LAE", "RAO/RAE", "WPW")

# The limits are wider than the textbook's, because the measurements have errors too.
_AGREES: dict[str, Callable[[Measurements], bool]] = {
    **dict.fromkeys(("ILBBB", "IRBBB"), lambda m: m.qrs_ms is None or m.qrs_ms < 130),
    **dict.fromkeys(("1AVB", "LPR"), lambda m: m.pr_ms is None or m.pr_ms >= 196),
    **dict.fromkeys(("IVCD", *_COMPLETE), lambda m: m.qrs_ms is None or m.qrs_ms >= 100),
    "LNGQT": lambda m: m.qtc_ms is None or m.qtc_ms >= 440,
    "LAFB": lambda m: m.axis_deg is None or m.axis_deg <= -30,
    "LPFB": lambda m: m.axis_deg is None or m.axis_deg >= 80,
}
_SAYS_MORE_THAN = {"1AVB": ("LPR",), "LVH": ("VCLVH", "HVOLT")}
# Of each of these, only the likeliest is named.
_ALTERNATIVES = (
    WIDE_QRS,
    ("CLBBB", "LAFB", "LPFB"),
    ("LVH", "VCLVH", "HVOLT", "LVOLT"),
    ("IMI", "ILMI", "IPMI", "IPLMI"),
    ("NDT", "LOWT", "NT_", "TAB_"),
)


def credible(present: Collection[Diagnosis], measured: Measurements) -> list[Diagnosis]:
    """The statements on shape that the measurements allow, the likeliest first."""
    allowed = (d for d in present if _AGREES.get(d.code, lambda _: True)(measured))
    shapes = sorted((d for d in allowed if d.code in SHAPES), key=lambda d: -d.probability)
    narrow = measured.qrs_ms is not None and measured.qrs_ms < _COMPLETE_MS
    return [
        replace(d, name=d.name.removeprefix("Complete ").capitalize())
        if narrow and d.code in _COMPLETE
        else d
        for d in shapes
    ]


def rules_out_low_voltage(amplitudes: Mapping[str, Amplitudes]) -> bool:
    """Low is under 0.5 mV in every limb lead, or under 1 mV in every chest lead."""
    sizes = {
        lead: (heights.r_mv or 0) - min(heights.q_mv or 0, heights.s_mv or 0)
        for lead, heights in amplitudes.items()
    }
    limb, chest = ([sizes[lead] for lead in group if lead in sizes] for group in (LIMB, CHEST))
    return max(limb, default=0) > 0.6 and (len(chest) < len(CHEST) or max(chest) > 1.1)


def worth_naming(statements: list[Diagnosis]) -> dict[str, Diagnosis]:
    """By code, from `credible` ones."""
    found = [d for d in statements if d.probability >= WORTH_NAMING and d.code != "ABQRS"]
    needless = {code for d in found for code in _SAYS_MORE_THAN.get(d.code, ())}
    kept: dict[str, Diagnosis] = {}
    for d in found:
        rivals = {code for group in _ALTERNATIVES if d.code in group for code in group}
        if d.code not in needless and not rivals & kept.keys():
            kept[d.code] = d
    return kept


def unexplained_classes(
    answers: Mapping[str, Diagnosis], accounted_for: Collection[str]
) -> Iterator[Finding]:
    """For each superclass that is present with none of these labels, a subclass or itself."""
    explained = {parent for label in accounted_for for parent in PARENTS.get(label, ())}
    for label in SUPERCLASSES:
        if label in explained or label in NORMAL:
            continue
        subclasses = [
            d
            for d in answers.values()
            if d.present and PARENTS.get(d.label) == (label,) and d.probability >= WORTH_NAMING
        ]
        # A conduction subclass could bring back a statement that the measurements ruled out.
        if code_of(label) == "MI" and (best := likeliest(subclasses)):
            yield stated(best)
        elif label in answers and answers[label].present:
            yield stated(answers[label])
        elif not answers.keys() & set(SUPERCLASSES):
            yield from map(stated, subclasses)


def measured_findings(
    measured: Measurements, named: Collection[str], has_pr: bool
) -> Iterator[Finding]:
    """Those that no `named` statement explains. QTc, like PR, needs an ordinary rhythm."""

    def unnamed(*codes: str) -> bool:
        return not any(code in named for code in codes)

    qrs = measured.qrs_ms or 0
    if qrs >= WIDE_MS and unnamed(*WIDE_QRS):
        yield Finding(f"Wide QRS, {qrs} ms")
    if has_pr and (measured.pr_ms or 0) > 220 and unnamed("1AVB", "LPR"):
        yield Finding(f"Long PR interval, {measured.pr_ms} ms")
    qtc = min(measured.qtc_ms or 0, measured.qtc_fridericia_ms or 0)
    if qtc >= 480 and qrs < 120 and has_pr and unnamed("LNGQT"):
        yield Finding(f"Long QTc, {measured.qtc_ms} ms")
    axis = measured.axis_deg
    if axis is not None and not -45 <= axis <= 110 and unnamed("LAFB", "LPFB"):
        side = "Left" if -90 <= axis < 0 else "Right" if axis > 0 else "Extreme"
        yield Finding(f"{side} axis deviation, {axis}°")
