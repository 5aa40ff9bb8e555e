"""From a federated experiment's plan to its scored rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import accumulate

import numpy as np

from heartread.errors import InputError, format_install_instructions
from heartread.experiments.corpora import corpus
from heartread.experiments.federated.runs import SiteEvaluation
from heartread.experiments.results import Row, summary
from heartread.experiments.runner import ExperimentOptions, Show, run_all
from heartread.experiments.runs import SupervisedRun, answers_on_test
from heartread.federation.site import PERSONAL_EPOCHS
from heartread.scoring.classification import METRICS, Answers
from heartread.training.diagnosis.examples import SAMPLES_PER_BATCH


@dataclass(frozen=True)
class RowRuns:
    """What one row of the table is made from."""

    scored: SiteEvaluation
    centralised: bool = False
    """Trained on the same ECGs in one place, and scored at the same sites."""
    every_seed: bool = False

    def runs(self, options: ExperimentOptions) -> list[SiteEvaluation]:
        seeds = options.seeds if self.every_seed else [0]
        return [
            replace(self.scored, federation=self.scored.federation.with_(seed=s)) for s in seeds
        ]


def scored_rows(plan: dict[str, RowRuns], options: ExperimentOptions, show: Show) -> dict[str, Row]:
    chosen = options.chosen(plan)
    private = [n for n, row in chosen.items() if "epsilon" in dict(row.scored.federation.settings)]
    if private and not find_spec("opacus"):
        raise InputError(
            f"the row `{private[0]}` needs the federated extra. "
            f"{format_install_instructions('federated')}. Or use --only."
        )
    federated_runs = [
        run for row in chosen.values() if not row.centralised for run in row.runs(options)
    ]
    runs = [
        _centralised_run(run, options)
        for row in chosen.values()
        if row.centralised
        for run in row.runs(options)
    ]
    shared = [run.federation for run in federated_runs if run.model != "local"]
    for federation in {run.federation for run in federated_runs}:
        federation.folder(options)  # reads the databases, before the workers would each do so
    run_all("training", [*shared, *runs], options, show)
    run_all("training at each site", federated_runs, options, show)
    rows = {}
    for name, row_runs in chosen.items():
        rows[name] = _row(name, row_runs, options)
        show("scoring", len(rows), len(chosen))
    return rows


def _centralised_run(run: SiteEvaluation, options: ExperimentOptions) -> SupervisedRun:
    task, study = run.federation.tasks[0], run.federation.study(replace(options, effort=1.0))
    examples = study.rounds * study.local_epochs * len(corpus(options, task).part("train").rows)
    steps = round(examples / (SAMPLES_PER_BATCH // study.new_classifier().crop))
    return SupervisedRun(task, study.architecture, steps, study.seed, width=run.federation.width)


def _by_site(
    run: SiteEvaluation, centralised: bool, options: ExperimentOptions
) -> dict[str, Answers]:
    if not centralised:
        return run.result(options)
    (answers,) = answers_on_test((_centralised_run(run, options),), options)
    tests = {
        site.name: site.corpus.part("test").labelled.patients
        for site in run.federation.sites(options)
    }
    return {
        name: answers.select(np.isin(answers.patients, ids))
        for name, ids in tests.items()
        if len(ids)
    }


def _pooled(sites: Sequence[Answers]) -> Answers:
    """In the order of the patients, so that seeds with other sites line up."""
    tables = zip(*((a.truth, a.probabilities, a.present, a.patients) for a in sites), strict=True)
    truth, probabilities, present, patients = map(np.concatenate, tables)
    whole = Answers(truth, probabilities, present, patients, sites[0].exclusive)
    return whole.select(np.argsort(whole.patients, kind="stable"))


def _row(name: str, row_runs: RowRuns, options: ExperimentOptions) -> Row:
    runs = row_runs.runs(options)
    seeds = [_by_site(run, row_runs.centralised, options) for run in runs]
    sites = {
        site: {key: metric(answers) for key, metric in METRICS.items()}
        | {"test_examples": len(answers.truth)}
        for site, answers in seeds[0].items()
    }
    if len(runs[0].federation.tasks) == 1:
        row = summary(name, [_pooled(list(by_site.values())) for by_site in seeds])
    else:  # they record other labels, so there is nothing to pool
        row = {"name": name} | {
            key: float(np.mean([s[key] for s in sites.values()])) for key in METRICS
        }
    study = runs[0].federation.study(options)
    passes = (study.rounds + study.pretraining_rounds) * study.local_epochs
    row |= {
        "passes": f"{passes + PERSONAL_EPOCHS * (runs[0].model == 'personalised'):g}",
        "sites": sites,
    }
    if row_runs.centralised or runs[0].model == "local":
        return row
    coordinator = runs[0].federation.result(options)[0]
    entries = list(coordinator.history.values())
    sent = list(accumulate(e["bytes_to_sites"] + e["bytes_from_sites"] for e in entries))
    row["curve"] = [
        {"round": entry["round"], "bytes": total, "validation_auc": entry["validation_auc"]}
        for total, entry in zip(sent, entries, strict=True)
        if "round" in entry
    ]
    return row | {
        "bytes_sent": sent[-1],
        "megabytes": round(sent[-1] / 1e6),
        "epsilon": coordinator.epsilon_spent,
    }
