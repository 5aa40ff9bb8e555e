"""Findings per recording: whether each grave rhythm is stated at all, and whether it is there."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from heartread.arrays import Array
from heartread.datasets.annotated import FLUTTER_RHYTHMS, Reference
from heartread.rhythm.episodes import Episode, spans_of_episodes
from heartread.scoring.ec57 import Tallies, Verdicts
from heartread.scoring.episodes import annotated_episodes

FINDINGS = {
    "vt": ("vt", "sustained_vt", "wide_complex_tachycardia"),
    "af": ("af", "atrial_fibrillation", "atrial_flutter"),
    "vf": ("vf",),
    "pause": ("pause",),
    "block": ("av_block", "third_degree_block"),
    "pacing": ("pacing",),
}
"""The keys of the episode categories that state each."""
_RHYTHMS = {"vt": ("(VT",), "af": FLUTTER_RHYTHMS, "pause": ("(ASYS",), "pacing": ("(P", "(PM")}
_STATEMENTS = {"af": ("AFIB", "AFLT"), "block": ("2AVB", "3AVB"), "pacing": ("PACE",)}


def spans_of_categories(episodes: Iterable[Episode], *keys: str) -> Array:
    """Sorted and disjoint, even where episodes of two categories overlap."""
    merged: list[list[float]] = []
    for start, end in spans_of_episodes(e for e in episodes if e.category.key in keys).tolist():
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.array(merged).reshape(-1, 2)


def stated_findings(episodes: Iterable[Episode]) -> set[str]:
    """Doubts, such as possible VF, state nothing."""
    keys = {episode.category.key for episode in episodes}
    return {finding for finding, stating in FINDINGS.items() if keys.intersection(stating)}


def marked_findings(annotations: Reference, end_s: float) -> set[str]:
    """Those that the beats of an annotation file show, or its rhythm marks name."""
    found = stated_findings(annotated_episodes(annotations, end_s))
    if not len(annotations.times):
        found.discard("pause")
    rhythms = {name for _, name in annotations.changes}
    return found | {finding for finding, names in _RHYTHMS.items() if rhythms.intersection(names)}


def true_findings(reference: Reference, end_s: float) -> dict[str, bool]:
    """Whether each is present. One that such a reference would not show is left out."""
    present, shown = marked_findings(reference, end_s), {"vf"}
    if len(reference.times):
        shown |= {"vt", "pause", "pacing"}
    if reference.changes:
        shown |= {"vt", "af", "block"}
    return {finding: finding in present for finding in FINDINGS if finding in shown | present}


def labelled_findings(labels: Collection[str]) -> dict[str, bool]:
    """The same from a resting ECG's statements, which have no code for VT or a pause."""
    return {"vf": False} | {
        finding: any(f"statement/{code}" in labels for code in codes)
        for finding, codes in _STATEMENTS.items()
    }


def compare_findings(true: Mapping[str, bool], stated: Collection[str]) -> Tallies:
    return {finding: Verdicts.of(present, finding in stated) for finding, present in true.items()}
