"""From users' folders to sites, and from a finished federation to model folders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from heartread.arrays import Array
from heartread.datasets.label_table import held_out
from heartread.datasets.labelled import Labelled, LabelledEcg
from heartread.datasets.labelled_folders import read_labelled
from heartread.diagnosis.vocabulary import code_of, with_parents
from heartread.errors import InputError
from heartread.federation.site import Site
from heartread.federation.study import Arrays, StudyConfig
from heartread.formats.channels import Hints
from heartread.models import Card, Model
from heartread.models.model import CARD
from heartread.networks.classifier import Classifier
from heartread.networks.registry import network_type
from heartread.training.diagnosis.calibration import calibrate_lead_sets
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.pretraining import read_strips
from heartread.training.diagnosis.publishing import held_out_logits, publish
from heartread.training.patients import describe_patients

PRIVATE = describe_patients([None], "federated training")


@dataclass(frozen=True)
class SiteData:
    """Where one site keeps its ECGs."""

    records: Path
    labels: Path | None
    hints: Hints

    def labelled(self, study: StudyConfig) -> tuple[Labelled, Array]:
        """With the study's classes, and flags for those that are recorded and occur here."""
        found = read_labelled(self.records, self.labels, None, self.hints, study.classes)
        labelled = replace(
            found.part("train", "validation"), classes=study.classes, exclusive=study.exclusive
        )
        if study.exclusive:
            labelled = labelled.merged({label: [label] for label in study.classes})
        if not labelled.part("train").targets.any():
            raise InputError(
                f"{self.records}: no training ECG has one of the study's classes "
                f"({', '.join(map(code_of, study.classes))}). Check the labels."
            )
        listed = np.isin(study.classes, list(with_parents(found.classes)))
        return labelled, listed & labelled.part("train").targets.max(axis=0) | study.exclusive

    def read(
        self, study: StudyConfig, show: Callable[..., None], say: Callable[[str], object]
    ) -> tuple[Corpus, Array]:
        if not study.rounds:
            left_out = held_out(self.labels, self.records, self.hints) if self.labels else set()
            pool = read_strips([self.records], self.hints, left_out, show, lambda e: say(str(e)))
            examples = (
                LabelledEcg(p, who or str(p), frozenset(), "train") for p, who in pool.sources
            )
            labelled, strips = Labelled(None, (), False, tuple(examples)), np.stack(pool.strips)
            return Corpus(labelled, {"strip": strips}, np.arange(len(strips))), np.zeros(0, bool)
        labelled, recorded = self.labelled(study)
        input_name = network_type(study.architecture, Classifier).input_name
        return Corpus.read(labelled, input_name, partial(show, "reading")), recorded


def prepare_out(out: Path) -> bool:
    """Make sure that no other model is in `out`. Returns whether a federation has begun there."""
    begun = (out / "rounds.json").exists()
    if (out / CARD).exists() and not begun:
        raise InputError(f"{out}: holds a model, which is kept. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    return begun


def keep_personalised(site: Site, arrays: Arrays, card: Card) -> Model | None:
    """None for a site with no validation patients to calibrate it on."""
    validation = site.corpus.part("validation")
    if not site.study.rounds or not len(validation.rows):
        return None
    network = site.personalised(arrays)
    calibration = calibrate_lead_sets(
        held_out_logits(network, validation), card.labels, card.exclusive
    )
    # Its last epochs are not private, so it makes no such claim.
    settings = {
        name: value
        for name, value in card.training.items()
        if not name.startswith(("epsilon", "delta", "freeze"))
    }
    out = site.folder / "personalised"
    return publish(network, settings, card.data, calibration, validation, out)
