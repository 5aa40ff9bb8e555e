"""What each rule earns: the errors on validation patients with all rules, and with each left out.

Usage: python benchmarks/rules.py ROOT [RULE ...] [--model FOLDER] [--training-too]

A positive number is errors that the rule prevents. Names that end in `_s` count seconds.
"""

import argparse
import hashlib
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from cases import make_cases
from findings import holter

import heartread
from heartread.beats.hop_rules import HOP_RULES
from heartread.beats.label_rules import LABEL_RULES
from heartread.beats.reading import run_models
from heartread.beats.stretch_rules import STRETCH_RULES
from heartread.datasets.public import record_files
from heartread.models import Model, choose_models
from heartread.scoring.databases import SCORERS

RULES = [rule.__name__ for rule in (*HOP_RULES, *STRETCH_RULES, *LABEL_RULES)]
DATABASES = ("svdb", "cudb", "vfdb", "challenge2014", "challenge2015", "not-ecg")


class Remembering(Model):
    """Most rules change no graph's input, so each distinct input is run once."""

    def __init__(self, folder):
        super().__init__(folder)
        self.results = {}

    def run(self, outputs, **inputs):
        digest = hashlib.sha1(repr(outputs := list(outputs)).encode())
        for values in inputs.values():
            digest.update(values.tobytes())
        if (key := digest.digest()) not in self.results:
            self.results[key] = super().run(outputs, **inputs)
        return [result.copy() for result in self.results[key]]


def trials(root, parts):
    """For each recording, a function from a way to analyse to its errors by name."""
    for database in DATABASES:
        scorer = SCORERS.get(database, holter)
        for part in parts if database != "svdb" else parts[:1]:
            for file in record_files(root / database, database, part):
                yield lambda analyse, file=file, scorer=scorer, database=database: {
                    f"{database} {name}": tally.errors
                    for name, tally in scorer(file, analyse).items()
                }
    for case in make_cases(root, "validation"):
        yield lambda analyse, case=case: {
            f"cases {case.kind}": int(bool(case.judge(analyse(case.recording))))
        }


def effects(trial, models, rules):
    """The trial's errors with all rules, and how many more there are without each that acted."""
    acted = set()

    def watching(ordered, subject, off=()):
        for rule in ordered:
            if rule.__name__ not in off:
                before, subject = subject, rule(subject)
                if differs(before, subject):
                    acted.add(rule.__name__)
        return subject

    def without(*off):
        def analyse(recording):
            with patch("heartread.analysis.run_models", lambda r, m: run_models(r, m, off)):
                return heartread.analyze(recording, models)

        return trial(analyse)

    with (
        patch("heartread.beats.qrs.apply_rules", watching),
        patch("heartread.beats.reading.apply_rules", watching),
        patch("heartread.beats.label_rules.apply_rules", watching),
    ):
        base = without()
    more = {rule: Counter(without(rule)) for rule in rules if rule in acted}
    for errors in more.values():
        errors.subtract(base)
    return base, more


def differs(before, after):
    pairs = zip(vars(before).values(), vars(after).values(), strict=True)
    return any(old is not new and old.tobytes() != new.tobytes() for old, new in pairs)


def listed(errors):
    return ", ".join(f"{name} {count:+}" for name, count in sorted(errors.items()) if count)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("rules", nargs="*", help=f"of: {' '.join(RULES)}")
    parser.add_argument("--model", type=Path, action="append", default=[])
    parser.add_argument("--training-too", action="store_true", help="for rules that seldom act")
    options = parser.parse_args()
    rules = options.rules or RULES
    models = [Remembering(model.folder) for model in choose_models(options.model).values()]
    total, earned, n_acted = Counter(), {rule: Counter() for rule in rules}, Counter()
    for trial in trials(options.root, ["validation", *["train"] * options.training_too]):
        base, more = effects(trial, models, rules)
        total.update(base)
        n_acted.update(list(more))
        for rule, errors in more.items():
            earned[rule].update(errors)
        for model in models:
            model.results.clear()
    print(f"Errors with all rules: {listed(total)}\n")
    print("| Rule | Recordings changed | Errors prevented |\n|---|---|---|")
    for rule in rules:
        print(f"| `{rule}` | {n_acted[rule]} | {listed(earned[rule]) or 'none'} |")


if __name__ == "__main__":
    main()
