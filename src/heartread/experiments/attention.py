"""The CNN-Transformer paper's claim that attention falls on ST segments and irregular intervals."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from heartread.analysis import analyze
from heartread.arrays import Array
from heartread.datasets.labelled import LabelledEcg
from heartread.diagnosis.evidence import attention as model_attention
from heartread.diagnosis.evidence import wave_edges
from heartread.diagnosis.resting import Resting
from heartread.experiments.corpora import database
from heartread.experiments.hybrid import STEPS
from heartread.experiments.plots import bars
from heartread.experiments.results import Results
from heartread.experiments.runner import ExperimentOptions, Show
from heartread.experiments.runs import SupervisedRun, train_all, trained
from heartread.experiments.transfer import ROUTES
from heartread.scoring.classification import bootstrap
from heartread.signal.resting import FINE, LENGTH
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.publishing import predict

_MOST_ECGS = 300
_IRREGULAR = 0.15  # change from the interval before
_ST_CHANGE, _NORMAL = ["superclass/STTC"], ["superclass/NORM"]
_UNEVEN = ["statement/AFIB", "statement/PAC", "statement/PVC", "statement/SVARR"]


def _between_edges(first: int, last: int, resting: Resting) -> Array:
    edges = wave_edges(resting.waves)
    inside: Array = (resting.parts.phase >= edges[first]) & (resting.parts.phase < edges[last])
    return inside


def _irregular_intervals(resting: Resting) -> Array:
    positions = resting.parts.positions
    irregular = np.abs(np.diff(np.log(np.diff(positions)))) > _IRREGULAR
    flags = np.concatenate([[False, False], irregular, [False]])
    return flags[np.searchsorted(positions, FINE * np.arange(len(resting.parts.phase)))]


_QUESTIONS: dict[str, tuple[Sequence[str], Callable[[Resting], Array]]] = {
    "st-segment-if-changed": (_ST_CHANGE, partial(_between_edges, 3, 4)),
    "st-segment-if-normal": (_NORMAL, partial(_between_edges, 3, 4)),
    "t-wave-if-changed": (_ST_CHANGE, partial(_between_edges, 4, 5)),
    "qrs-if-changed": (_ST_CHANGE, partial(_between_edges, 1, 3)),
    "irregular-intervals": (_UNEVEN, _irregular_intervals),
}


def attention(options: ExperimentOptions, show: Show) -> Results:
    source, steps, *_ = ROUTES["ptbxl-to-chapman"]
    planned: dict[str, tuple[SupervisedRun, ...]] = {}
    for question, (labels, _) in _QUESTIONS.items():
        task = (source, steps) if labels == _UNEVEN else ("ptbxl", STEPS["ptbxl"])
        runs = tuple(
            SupervisedRun(task[0], "cnn-transformer", task[1], seed) for seed in options.seeds
        )
        planned |= {f"cnn-transformer/{question}": runs, f"shipped/{question}": ()}
    chosen = options.chosen(planned)
    train_all((run for runs in chosen.values() for run in runs), options, show)
    test, rows = database(options, "ptbxl").part("test"), []
    for name, runs in chosen.items():
        network, question = name.split("/")
        labels, region = _QUESTIONS[question]
        wanted = np.array([not e.labels.isdisjoint(labels) for e in test.labelled.examples])
        ecgs = test.where(wanted & (wanted.cumsum() <= _MOST_ECGS))
        output = "time_attention" if labels == _UNEVEN else "beat_attention"
        patients, attended, lasting = map(
            np.array, zip(*_shares(ecgs, region, runs, output, options), strict=True)
        )
        ratio = partial(_ratio, attended, lasting)
        rows.append(
            {"name": name, "network": network, "question": question, "ecgs": len(patients)}
            | {"attention": float(attended.mean()), "time": float(lasting.mean())}
            | {
                "ratio": ratio(np.arange(len(patients))),
                "ratio_interval": bootstrap(patients, ratio),
            }
        )
        show("scoring", len(rows), len(chosen))
    heading = "Share of attention ÷ share of time"
    return Results(
        "Where attention falls",
        "attention focuses on ST deviations and on irregular RR intervals.",
        "PTB-XL fold 10. A ratio of 1 is no preference. The CNN-Transformer is that of `hybrid` "
        f"for waves and of `transfer` for intervals, over {options.n_seeds} seeds. An interval is "
        f"irregular if it differs by {_IRREGULAR:.0%} from the one before, in ECGs with AF or "
        "ectopic beats.",
        rows,
        {
            "ecgs": "ECGs",
            "attention": "Share of attention",
            "time": "Share of time",
            "ratio": "Ratio",
        },
        {
            "attention": partial(
                bars, rows=rows, panel="network", label="question", value="ratio", heading=heading
            )
        },
    )


def _ratio(attended: Array, lasting: Array, rows: Array) -> float:
    return float(attended[rows].sum() / lasting[rows].sum())


@cache
def _resting(example: LabelledEcg) -> Resting | None:
    return analyze(example.open()).resting


def _shares(
    ecgs: Corpus,
    region: Callable[[Resting], Array],
    runs: Sequence[SupervisedRun],
    output: str,
    options: ExperimentOptions,
) -> Iterator[tuple[str, float, float]]:
    """For each ECG read whole: its patient, and the region's shares of attention and time."""
    networks = [trained(run, options).network for run in runs]
    maps = [predict(n, ecgs.arrays, ecgs.rows, output="time_attention") for n in networks]
    for at, example in enumerate(ecgs.labelled.examples):
        resting = _resting(example)
        if resting and len(resting.parts.phase) == LENGTH:
            if maps:
                weights = np.repeat(sum(m[at] for m in maps), LENGTH // maps[0].shape[1])
            else:
                weights = model_attention(resting)[output]
            inside = region(resting)
            yield example.patient, weights[inside].sum() / weights.sum(), inside.mean()
