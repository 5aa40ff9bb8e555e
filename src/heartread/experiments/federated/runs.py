"""One simulated federation, and how its model, or each site's own, does at each site."""

import hashlib
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from heartread.arrays import Array
from heartread.diagnosis.lead_sets import ALL_LEADS
from heartread.experiments.corpora import TASKS, corpus, corpus_as_parts
from heartread.experiments.runner import ExperimentOptions
from heartread.experiments.runs import SupervisedRun, network_config
from heartread.federation.coordinator import Coordinator
from heartread.federation.simulation import Partition, in_process, sites_of
from heartread.federation.site import Site, as_arrays
from heartread.federation.study import StudyConfig
from heartread.files import replacing
from heartread.models import Calibration, Model, shipped
from heartread.networks.classifier import Classifier
from heartread.networks.registry import network_type
from heartread.scoring.classification import Answers, auc, macro
from heartread.training.diagnosis.calibration import fit_calibration, uncalibrated
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.publishing import answers_of, predict

TWO_HOSPITALS = ("ptbxl-with-rhythms", "chapman-rhythms")
_ROUNDS_PER_POINT = 4


@dataclass(frozen=True)
class Federation:
    tasks: tuple[str, ...] = ("ptbxl",)
    """One, to divide; or one for each site."""
    partition: Partition = Partition()  # noqa: RUF009 - frozen
    settings: tuple[tuple[str, Any], ...] = ()
    """Fields of the study."""
    width: int | None = None
    """Of the network, if not its usual one."""
    start: Literal["shipped"] | SupervisedRun | None = None
    """The model to start from. A run gives only its encoder, and its patients join no site."""
    curve: bool = True
    """Whether to score the validation patients as the rounds go by."""

    def with_(self, **settings: Any) -> Federation:
        return replace(self, settings=tuple(sorted((dict(self.settings) | settings).items())))

    def study(self, options: ExperimentOptions) -> StudyConfig:
        labelled = self.corpus(options, self.tasks[0]).labelled
        fields = dict(self.settings)
        kind = network_type(fields.get("architecture", "cnn-transformer"), Classifier)
        network = asdict(kind.config_type(**network_config(kind, labelled.classes, self.width)))
        if self.start == "shipped":
            card = shipped("diagnosis").card
            fields["architecture"] = card.architecture
            network = card.network | {"classes": len(labelled.classes)}
        for name in fields.keys() & {"rounds", "pretraining_rounds", "averaged_rounds"}:
            fields[name] = options.steps(fields[name])
        return StudyConfig(
            classes=labelled.classes, exclusive=labelled.exclusive, network=network, **fields
        )

    def corpus(self, options: ExperimentOptions, task: str) -> Corpus:
        if self.start == "shipped":
            return corpus_as_parts(options, task)
        whole = corpus(options, task)
        if not self.start:
            return whole
        taken = self.start.training(options).labelled.patients
        return whole.where(~np.isin(whole.labelled.patients, taken))

    def base(self, options: ExperimentOptions) -> Model | None:
        if isinstance(self.start, SupervisedRun):
            return self.start.encoder(options)
        return shipped("diagnosis") if self.start else None

    def sites(self, options: ExperimentOptions) -> list[Site]:
        return _sites(self, options)

    def result(self, options: ExperimentOptions) -> tuple[Coordinator, Classifier]:
        sites = self.sites(options)
        held_out = [(site.corpus.part("validation"), site.recorded) for site in sites]

        def observe(number: int, network: Classifier) -> dict[str, float]:
            """Only a simulation can pool validation patients like this. It draws the curves."""
            usable = [part for part, recorded in held_out if len(part.rows) and recorded.all()]
            if not (self.curve and usable) or (sites[0].study.rounds - number) % _ROUNDS_PER_POINT:
                return {}
            logits = np.concatenate([predict(network, part.arrays, part.rows) for part in usable])
            truth = np.concatenate([part.labelled.targets for part in usable])
            return {"round": number, "validation_auc": macro(auc(truth, logits))}

        folder, base = self.folder(options), self.base(options)
        coordinator = Coordinator(
            sites[0].study, in_process(sites), folder, "", base, observe=observe
        )
        return coordinator, coordinator.train()

    def folder(self, options: ExperimentOptions) -> Path:
        data = [self.corpus(options, task).fingerprint for task in self.tasks]
        partition = str(self.partition).replace("Partition", "Division")  # as stored runs spell it
        identity = f"{partition} {self.study(options).identity} {data}"
        if base := self.base(options):
            identity += base.sha256
        return options.work / f"federation-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


SMALL = Federation(width=32, curve=False).with_(rounds=40, architecture="cnn", learning_rate=0.012)
"""Ten sites of PTB-XL, at half the cost of the usual network."""


@cache
def _sites(federation: Federation, options: ExperimentOptions) -> list[Site]:
    study, folder, sites = federation.study(options), federation.folder(options), []
    for task in federation.tasks:
        whole, database = federation.corpus(options, task), TASKS[task].database
        site_names = np.full(len(whole.rows), database)
        if len(federation.tasks) == 1:
            site_names = federation.partition.site_names(
                whole.labelled, options.root / database, study.seed
            )
        sites += sites_of(
            study, whole, site_names, folder, np.isin(study.classes, whole.labelled.classes)
        )
    return sites


@dataclass(frozen=True)
class SiteEvaluation:
    federation: Federation
    model: Literal["shared", "personalised", "local"] = "shared"

    def result(self, options: ExperimentOptions) -> dict[str, Answers]:
        """By site, on its test patients and the classes that it records."""
        tests = {site: site.corpus.part("test") for site in self.federation.sites(options)}
        tests = {site: test for site, test in tests.items() if len(test.rows)}
        path = self.federation.folder(options) / f"{self.model}.npz"
        if not path.exists():
            models = self._models(list(tests), options)
            found = [
                answers_of(*model, test) for model, test in zip(models, tests.values(), strict=True)
            ]
            with replacing(path) as scratch:
                np.savez(scratch, *(np.stack([a.probabilities, a.present]) for a in found))
        with np.load(path) as saved:
            return {
                site.name: Answers(
                    t.labelled.targets, p, present > 0, t.labelled.patients, t.labelled.exclusive
                ).select(np.arange(len(p)), site.recorded)
                for (site, t), (p, present) in zip(tests.items(), saved.values(), strict=True)
            }

    def _models(
        self, sites: list[Site], options: ExperimentOptions
    ) -> list[tuple[Classifier, Calibration]]:
        study = sites[0].study
        if self.model == "local":
            passes = study.rounds * study.local_epochs
            networks = [site.personalised({}, passes, study.learning_rate) for site in sites]
        else:
            coordinator, network = self.federation.result(options)
            if self.model == "shared":
                summed = (
                    None
                    if study.exclusive
                    else coordinator.card(network, ()).calibration[ALL_LEADS]
                )
                return [(network, summed or uncalibrated(len(study.classes)))] * len(sites)
            networks = [site.personalised(as_arrays(network)) for site in sites]
        return [
            (network, _own_calibration(site, network))
            for site, network in zip(sites, networks, strict=True)
        ]


def _own_calibration(site: Site, network: Classifier) -> Calibration:
    """A label that a site's validation patients lack is never marked present there."""
    held_out = site.corpus.part("validation")
    if site.study.exclusive or not len(held_out.rows):
        return uncalibrated(len(site.study.classes), threshold=0.5 * (not site.study.exclusive))
    truth: Array = held_out.labelled.targets
    logits = predict(network, held_out.arrays, held_out.rows)
    return fit_calibration(logits, truth, False, validated=truth.max(axis=0))
