"""Linear probes of `embed` and of the 99 logits, on labels that the model never learnt.

Usage: python benchmarks/embeddings.py ROOT [validation|test] [ENCODER ...]
ROOT holds ptbxl/ and chapman/. Each ENCODER is a model's folder, probed beside the shipped model.
"""

import sys
from pathlib import Path

import numpy as np

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.chapman import read_chapman
from heartread.datasets.ptbxl import ptbxl_records
from heartread.embedding import output_rows
from heartread.formats.channels import Hints
from heartread.formats.record_sets import open_records
from heartread.models import shipped

FITTED_ON_FOLDS = (7, 8)
SCORED_ON_FOLD = {"validation": 9, "test": 10}
PENALTIES = np.geomspace(1e-3, 30, 10)


def ridge(features, targets, new_features):
    """Predictions for `new_features`, with the penalty that leave-one-out favours."""
    means, spreads = features.mean(axis=0), features.std(axis=0) + 1e-3
    known, new = ((values - means) / spreads for values in (features, new_features))
    centred = targets - targets.mean(axis=0)
    variances, axes = np.linalg.eigh((known.T @ known).astype(float))
    axes = axes.astype(known.dtype)
    rotated = known @ axes
    products, squares = rotated.T @ centred.astype(known.dtype), rotated**2

    def fitted(penalty):
        shrink = (1 / (variances + penalty * len(known))).astype(known.dtype)
        weights, leverage = shrink[:, None] * products, squares @ shrink + 1 / len(known)
        return np.square((centred - rotated @ weights) / (1 - leverage[:, None])).mean(), weights

    _, weights = min(map(fitted, PENALTIES), key=lambda pair: pair[0])
    return new @ (axes @ weights) + targets.mean(axis=0)


def probe(features, truth, is_scored):
    """The mean absolute error for numbers; for classes, the percentage that are wrong."""
    usable = np.isfinite(features).all(axis=1)
    fitted, scored = usable & ~is_scored, usable & is_scored
    if truth.dtype.kind == "f":
        estimates = ridge(features[fitted], truth[fitted, None], features[scored])[:, 0]
        return np.abs(estimates - truth[scored]).mean()
    classes = np.unique(truth[fitted])
    scores = ridge(features[fitted], 1.0 * (truth[fitted, None] == classes), features[scored])
    return 100 * np.mean(classes[scores.argmax(axis=1)] != truth[scored])


def probes(root, split):
    """For each database: its files, which of them are scored, and the labels."""
    ptbxl = ptbxl_records(root / "ptbxl", (*FITTED_ON_FOLDS, SCORED_ON_FOLD[split]))
    labels = {
        "Age, years": np.array([record.age for record in ptbxl], float),
        "Sex, %": np.array([record.female for record in ptbxl]),
        "Device, %": np.array([record.device for record in ptbxl]),
    }
    yield [r.header for r in ptbxl], np.array([r.fold > 8 for r in ptbxl]), labels
    chapman = read_chapman(root / "chapman").part("train", split)
    is_scored = np.array([example.split == split for example in chapman.examples])
    rhythms = {"Chapman's rhythm, %": chapman.targets.argmax(axis=1)}
    yield [example.path for example in chapman.examples], is_scored, rhythms


def main(root, split="validation", *encoders):
    rows = []
    for files, is_scored, labels in probes(Path(root), split):
        records = open_records(files, Hints())
        features = output_rows(shipped("diagnosis"), ["logits", "embedding"], records, print)
        features += [heartread.embed(files, encoder, on_unusable=print) for encoder in encoders]
        for name, truth in labels.items():
            errors = [probe(values, truth, is_scored) for values in features]
            less = f"{1 - errors[1] / errors[0]:.0%}" if errors[0] else "-"
            rows.append((name, is_scored.sum(), less, *(f"{error:.2f}" for error in errors)))
    heading = ("Error", "ECGs", "Less by", "Logits", "embed", *encoders)
    print_table([heading, *rows], numeric=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
