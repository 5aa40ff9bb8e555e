"""Whether resting conclusions agree with the rest of the analysis, and name block and flutter.

Usage: python benchmarks/conclusions.py DATA_FOLDER [test]
Without `test` it reads PTB-XL's fold 9 alone; with it, fold 10 and Chapman.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.chapman import read_chapman
from heartread.datasets.ptbxl import read_ptbxl
from heartread.rhythm.episodes import Severity

RHYTHM = r"rhythm|sinus|tachycardia|fibrillation|flutter|pacing|third-degree|ventricular run"
NAMED = {
    "Second- or third-degree block": (("2AVB", "3AVB"), r"(second|third)-degree"),
    "Flutter": (("AFLT",), r"atrial flutter"),
    "Fibrillation or flutter": (("AFIB", "AFLT"), r"atrial (fibrillation|flutter)"),
    "Pacing": (("PACE",), r"pacing|paced beats|pacemaker"),
    "Sinus rhythm": (("SR", "SBRAD", "STACH", "SARRH"), r"sinus"),
}


def disagreements(analysis, text):
    """For each rule, whether this analysis breaks it."""
    conclusion, labels = analysis.resting.conclusion, analysis.reading.labels
    kinds = {episode.kind for episode in analysis.episodes}
    worst = max((episode.category.severity for episode in analysis.episodes), default=0)
    severities = [finding.severity for finding in conclusion.findings]
    reassuring = re.search(r"\bnormal|no major", conclusion.headline.lower())
    ventricular = (labels == "Q").all() or (labels == "V").all()
    pr_ms = analysis.resting.measurements.pr_ms
    return {
        "The headline is milder than a finding": reassuring and max(worst, *severities) > 1,
        "The worst finding is not first": severities[0] < max(worst, *severities),
        "No reason for the headline": not reassuring and severities[0] <= Severity.MINOR,
        "No rhythm named": not re.search(RHYTHM, text),
        "Ventricular beats named, and none found": "premature ventricular" in text
        and "V" not in labels,
        "AF in the conclusion or the episodes alone": ("af" in kinds)
        != bool(re.search("atrial (fibrillation|flutter)", text)),
        "Sinus rhythm or PR in AF, pacing or VT": ("af" in kinds or ventricular)
        and ("sinus" in text or pr_ms),
        "Shapes read in pacing or VT": ventricular
        and re.search("infarction|(left|right) bundle|wolff", text),
    }


def survey(name, examples):
    broken, headlines, named = Counter(), Counter(), Counter()
    for example in examples:
        analysis = heartread.analyze(example.open())
        if analysis.resting is None:
            headlines["No conclusion"] += 1
            continue
        text = " | ".join(f.text for f in analysis.resting.conclusion.findings).lower()
        headlines[analysis.resting.conclusion.headline] += 1
        broken.update({rule: int(bool(bad)) for rule, bad in disagreements(analysis, text).items()})
        true = {label.removeprefix("statement/") for label in example.labels}
        for finding, (codes, pattern) in NAMED.items():
            named[finding, bool(true & {*codes}), bool(re.search(pattern, text))] += 1
        if "AFIB" in true and "AFLT" not in true:
            named["Fibrillation called flutter", True, "atrial flutter" in text] += 1
    print_table([(f"{name}: headline", "ECGs"), *headlines.most_common()])
    print_table([(f"{name}: disagreement", "ECGs"), *broken.items()])
    rows = [
        (
            f,
            named[f, True, True] + named[f, True, False],
            named[f, True, True],
            named[f, False, True],
        )
        for f in (*NAMED, "Fibrillation called flutter")
    ]
    print_table([(name, "Present", "Named", "Named, and absent"), *rows])


if __name__ == "__main__":
    root, split = Path(sys.argv[1]), "test" if "test" in sys.argv[2:] else "validation"
    survey("PTB-XL", read_ptbxl(root / "ptbxl").part(split).examples)
    if split == "test":
        survey("Chapman", read_chapman(root / "chapman").examples)
