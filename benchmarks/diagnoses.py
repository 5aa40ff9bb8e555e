"""The shipped model beyond its scores: its evidence, and another hospital's ECGs.

Usage: python benchmarks/diagnoses.py ROOT [SPLIT]
ROOT holds ptbxl/, chapman/, and chapman-figshare/ with Diagnostics.xlsx. SPLIT is PTB-XL's: test.
"""

import sys
from pathlib import Path

import numpy as np

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.chapman import read_chapman, read_table
from heartread.datasets.ptbxl import read_ptbxl
from heartread.diagnosis.evidence import flattened
from heartread.diagnosis.lead_sets import DERIVATION
from heartread.diagnosis.measurements import isoelectric
from heartread.diagnosis.vocabulary import PARENTS
from heartread.leads import TWELVE
from heartread.scoring.classification import auc
from heartread.signal.resting import FINE_FS

TUNED_ON = (2, 3, 4)  # the last digit of the Chapman patients who guided the measurements
DEVICE_COLUMNS = {
    "rate_bpm": "VentricularRate",
    "qrs_ms": "QRSDuration",
    "qt_ms": "QTInterval",
    "axis_deg": "RAxis",
}
N_ECGS = 300


def fibrillation(examples, readings):
    labels = ("statement/AFIB", "statement/AFLT")
    af, flutter = np.transpose([[label in e.labels for label in labels] for e in examples])
    by_label = [{d.label: d.probability for d in r.diagnoses} if r else {} for r in readings]
    p_af, p_flutter = np.transpose([[p.get(label, 0) for label in labels] for p in by_label])
    areas = {
        "AF, against all others": auc(af, p_af),
        "AF, without the flutter records": auc(af[~flutter], p_af[~flutter]),
        "AF or flutter": auc(af | flutter, p_af + p_flutter),
    }
    print_table([("Chapman", "AUC"), *((name, f"{area:.4f}") for name, area in areas.items())])


def measurements(examples, readings, device):
    errors = []
    for example, resting in zip(examples, readings, strict=True):
        if int(example.patient) % 10 in TUNED_ON:
            continue
        ours = [resting and getattr(resting.measurements, name) for name in DEVICE_COLUMNS]
        theirs = device.loc[example.patient, list(DEVICE_COLUMNS.values())]
        errors.append(np.array(ours, float) - theirs.to_numpy(float))
    errors = np.array(errors)
    errors[:, -1] = (errors[:, -1] + 180) % 360 - 180
    rows = [
        (name, np.isfinite(e).sum(), np.nanmedian(e), *np.nanquantile(abs(e), [0.5, 0.9]).round(1))
        for name, e in zip(DEVICE_COLUMNS, errors.T, strict=True)
    ]
    print_table([(f"Of {len(errors)}", "Measured", "Bias", "Median error", "90th centile"), *rows])


def probability(signal, label):
    resting = heartread.analyze(
        heartread.Recording((DERIVATION @ signal).T, FINE_FS, TWELVE)
    ).resting
    return next(d.probability for d in resting.diagnoses if d.label == label) if resting else np.nan


def masked(resting, regions, rng=None):
    """The signal with the regions flat or, given `rng`, as much of it at other leads and times."""
    signal = resting.parts.signal
    times = resting.start_s + np.arange(signal.shape[1]) / FINE_FS
    level = isoelectric(resting.parts.fine_beat, resting.waves.qrs_onset)
    for region in regions:
        samples = sum((times >= start) & (times < end) for start, end in region.spans_s) > 0
        leads = region.leads
        if rng:
            samples = np.roll(samples, rng.integers(len(samples)))
            leads = rng.choice(TWELVE, len(leads), replace=False)
        for lead in leads:
            signal = flattened(signal, lead, samples, level)
    return signal


def faithfulness(examples):
    """Each masked signal goes through the whole analysis again, beat detection included."""
    rng, found = np.random.default_rng(0), {}
    for example in examples[:N_ECGS]:
        analysis = heartread.analyze(example.open())
        resting = analysis.resting
        for finding in resting.conclusion.findings if resting else ():
            if finding.probability:
                regions = analysis.evidence[finding.label]
                signals = [masked(resting, regions), masked(resting, regions, rng)]
                after = [probability(signal, finding.label) for signal in signals]
                family = PARENTS.get(finding.label, [finding.label])[-1]
                kind = family if family.startswith("superclass") else "rhythm and form"
                for group in ("all", kind):
                    found.setdefault(group, []).append([finding.probability, *after])
    rows = []
    for group, values in sorted(found.items()):
        values = np.array(values)[np.isfinite(values).all(axis=1)]
        lower = np.mean(values[:, 1] < values[:, 2])
        rows.append((group, len(values), *values.mean(axis=0).round(2), f"{lower:.0%}"))
    heading = ("Findings", "", "Probability", "Evidence masked", "Random masked", "Evidence lower")
    print_table([heading, *rows])


if __name__ == "__main__":
    root, split = Path(sys.argv[1]), [*sys.argv, "test"][2]
    ptbxl = read_ptbxl(root / "ptbxl").part(split).examples
    shuffled = [ptbxl[at] for at in np.random.default_rng(0).permutation(len(ptbxl))]
    faithfulness(shuffled)
    if split == "test":
        chapman = read_chapman(root / "chapman").examples
        readings = [heartread.analyze(example.open()).resting for example in chapman]
        fibrillation(chapman, readings)
        measurements(chapman, readings, read_table(root / "chapman-figshare"))
