"""Findings per recording, and each database's own score, on validation or test patients.

Usage: python benchmarks/findings.py ROOT [SECTION ...] [--part test] [--model FOLDER] [--errors]
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import heartread
from heartread.cli.scores import print_tallies
from heartread.cli.terminal import percent, print_table
from heartread.datasets.ptbxl import read_ptbxl
from heartread.datasets.public import record_files
from heartread.models import choose_models
from heartread.results.annotations import to_annotations
from heartread.scoring.alarms import challenge_score
from heartread.scoring.ec57 import Verdicts, gross
from heartread.scoring.evaluation import exposure, score_answer
from heartread.scoring.findings import compare_findings, labelled_findings, stated_findings
from heartread.scoring.result import as_dicts
from heartread.scoring.scorers import SCORERS


def holter(header, analyse):
    analysis = analyse(heartread.read(header))
    score = score_answer(header, to_annotations(analysis), analysis.episodes)
    beats = {f"{name}_beats": score.tallies[name] for name in ("qrs", "v", "s")}
    return score.findings | beats | {"ventricular_runs": score.episodes["ventricular_run"]}


def by_record(database, root, part, analyse, models):
    """A database that has only one of the two held-out parts gives that one."""
    if database == "holter":
        database = "mitdb" if part == "test" else "svdb"
    files = record_files(root / database, database, part)
    if not files:
        part, files = "validation", record_files(root / database, database, "validation")
    seen = sum(
        exposure(file.with_suffix(".hea"), models) == "seen"
        for file in files
        if file.suffix == ".hea"
    )
    print(f"{database}: {len(files)} {part} records, {seen} of patients that trained a model")
    return {file.stem: SCORERS.get(database, holter)(file, analyse) for file in files}


def ptbxl(root, part, analyse, _):
    """In validation, all ECGs with a finding and every fifth of the others."""
    scores = {}
    for at, example in enumerate(read_ptbxl(root / "ptbxl").part(part).examples):
        true = labelled_findings(example.labels)
        if part == "test" or at % 5 == 0 or any(true.values()):
            stated = stated_findings(analyse(example.open()).episodes)
            if not any(true.values()) and "statement/PVC" not in example.labels:
                true["vt"] = False
            scores[example.path.stem] = compare_findings(true, stated)
    print(f"ptbxl: {len(scores)} {part} ECGs")
    return scores


def report(scores, errors):
    total = gross(scores.values())
    print_tallies(as_dicts(total), "Score (_s: seconds)")
    if "alarms" in total:
        print(f"Challenge score: {percent(challenge_score(total['alarms']))}")
    for name in total if errors else ():
        wrong = [(r, t[name]) for r, t in scores.items() if name in t and t[name].errors]
        wrong.sort(key=lambda pair: -pair[1].errors)
        listed = [
            f"{record} {'missed' if t.missed else 'false'}"
            if isinstance(t, Verdicts)
            else f"{record} -{t.missed} +{t.false}"
            for record, t in wrong[:20]
        ]
        if listed and name != "alarms":
            print(f"  {name}: {', '.join(listed)}")


def cases(root, part, analyse, errors):
    from cases import make_cases

    faults = defaultdict(dict)
    for case in make_cases(root, part):
        faults[case.kind][case.patient] = case.judge(analyse(case.recording))
    rows = [
        [kind, sum(not f for f in found.values()), len(found)] for kind, found in faults.items()
    ]
    totals = ["All", *(sum(row[at] for row in rows) for at in (1, 2))]
    print_table([[f"Cases, {part} patients", "Right", "Made"], *rows, totals], numeric=True)
    for kind, found in faults.items() if errors else ():
        for patient, fault in found.items():
            if fault:
                print(f"  {kind}, {patient}: {fault}")


SECTIONS = {name: partial(by_record, name) for name in ("holter", *SCORERS)} | {"ptbxl": ptbxl}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("sections", nargs="*", help=f"of: cases {' '.join(SECTIONS)}")
    parser.add_argument("--part", choices=["validation", "test"], default="validation")
    parser.add_argument("--model", type=Path, action="append", default=[])
    parser.add_argument("--errors", action="store_true", help="name the records that are wrong")
    options = parser.parse_intermixed_args()
    if unknown := set(options.sections) - {"cases", *SECTIONS}:
        parser.error(f"no section is called {unknown.pop()}")
    models = choose_models(options.model)
    analyse = partial(heartread.analyze, models=list(models.values()))
    for name in options.sections or ["cases", *SECTIONS]:
        started = time.process_time()
        if name == "cases":
            cases(options.root, options.part, analyse, options.errors)
        else:
            report(SECTIONS[name](options.root, options.part, analyse, models), options.errors)
        print(f"({time.process_time() - started:.0f} s of CPU)\n", flush=True)


if __name__ == "__main__":
    main()
