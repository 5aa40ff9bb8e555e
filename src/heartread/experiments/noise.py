"""The CNN-Transformer paper's claim of robustness, tested with recorded noise."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from heartread.arrays import Array
from heartread.datasets.noise import NOISE_FS, NOISE_RECORDS, read_noise
from heartread.experiments.corpora import corpus
from heartread.experiments.hybrid import STEPS
from heartread.experiments.plots import curves, grouped
from heartread.experiments.results import SCORE_COLUMNS, Results, Row, summary
from heartread.experiments.runner import ExperimentOptions, Show
from heartread.experiments.runs import PretrainingRun, compared_networks, train_all, trained
from heartread.signal.resting import FINE, LENGTH, band_pass
from heartread.training.diagnosis.corpus import Corpus

_LEVELS = {"clean": np.inf, **{f"{snr}dB": snr for snr in (18, 12, 6, 0, -6)}}


def noise(options: ExperimentOptions, show: Show) -> Results:
    networks = compared_networks(options, "ptbxl", STEPS["ptbxl"], PretrainingRun())
    chosen = options.chosen({f"{level}/{n}": networks[n] for level in _LEVELS for n in networks})
    test = corpus(options, "ptbxl").part("test")
    clean = test.arrays["strip"][test.rows].astype(np.float32)
    equal_power = _noise_like(clean, options)
    train_all((run for runs in chosen.values() for run in runs), options, show)
    rows = []
    for name, runs in chosen.items():
        level, network = name.split("/")
        strips = clean + equal_power * 10 ** (-_LEVELS[level] / 20)
        noisy: Corpus = replace(test, arrays={"strip": strips}, rows=np.arange(len(strips)))
        row = summary(name, [trained(run, options).answers(noisy) for run in runs])
        rows.append(row | {"level": level, "network": network})
        show("scoring", len(rows), len(chosen))
    return Results(
        "Noise",
        "the CNN-Transformer is robust under noise. It gives no figures.",
        "The PTB-XL networks of `hybrid`, on fold 10 with the test half of the MIT-BIH noise "
        "records. ECGs take baseline wander, electrode motion and muscle noise in turn, another "
        "stretch in each lead. The ratio is of power over all leads, after the band-pass. "
        f"Means of {options.n_seeds} seeds, with 95 % intervals.",
        rows,
        SCORE_COLUMNS,
        {"noise": partial(_plot, rows=rows)},
    )


def _noise_like(strips: Array, options: ExperimentOptions) -> Array:
    """Noise with the same power as each of `strips`."""
    halves = (read_noise(options.root, name, test=True) for name in NOISE_RECORDS)
    records = np.stack([band_pass(half.T, NOISE_FS)[:, ::FINE] for half in halves])
    stretches = np.lib.stride_tricks.sliding_window_view(records, LENGTH, axis=-1)
    rng, shape = np.random.default_rng(0), strips.shape[:2]
    kinds = np.arange(len(strips))[:, None] % len(records)
    drawn = stretches[
        kinds, rng.integers(2, size=shape), rng.integers(stretches.shape[2], size=shape)
    ]
    scaled: Array = drawn * (strips.std(axis=(1, 2)) / drawn.std(axis=(1, 2)))[:, None, None]
    return scaled


def _plot(figure: Figure, rows: Sequence[Row]) -> None:
    panels = figure.subplots(1, 2)
    for axes, value in zip(panels, ("macro_f1", "macro_auc"), strict=True):
        curves(axes, grouped(rows, "network"), "level", value)
        axes.set(xlabel="Signal to noise", ylabel=SCORE_COLUMNS[value])
    panels[0].legend(frameon=False)
