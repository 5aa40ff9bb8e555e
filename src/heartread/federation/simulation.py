"""A federation in one process: the same sites and coordinator, with no network between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heartread.arrays import Array
from heartread.datasets.labelled import Labelled
from heartread.datasets.ptbxl import origins
from heartread.errors import InputError
from heartread.federation import partitions
from heartread.federation.coordinator import Coordinator, Exchange
from heartread.federation.site import Site, as_arrays
from heartread.federation.site_data import SiteData, keep_personalised, prepare_out
from heartread.federation.study import Reply, Request, StudyConfig
from heartread.models import Model, TrainingData
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.own_data import check_unseen
from heartread.training.export import save_model
from heartread.training.patients import describe_patients, patient_ids


def sites_of(
    study: StudyConfig,
    corpus: Corpus,
    site_names: Array,
    folder: Path,
    recorded: Array | bool = True,
) -> list[Site]:
    """`site_names` names each example's site. A site with no training ECG is left out."""
    flags = np.full(len(study.classes), recorded)
    corpus = replace(corpus, labelled=replace(corpus.labelled, classes=study.classes))
    sites = [
        Site(name, study, corpus.where(site_names == name), flags, folder / "sites" / name)
        for name in np.unique(site_names).tolist()
    ]
    return [site for site in sites if len(site.training.rows) > 1]


def in_process(sites: Sequence[Site]) -> Exchange:
    def answer(site: Site, request: Request) -> Reply | str:
        try:
            return site.answer(request)
        except InputError as error:
            return str(error)

    return lambda request: {site.name: answer(site, request) for site in sites}


@dataclass(frozen=True)
class Partition:
    """How one database is divided."""

    kind: str = "dirichlet"
    """Or PTB-XL's `site` or `device`."""
    n_sites: int = 10
    alpha: float = 0.3

    def site_names(self, labelled: Labelled, folder: Path, seed: int) -> Array:
        if self.kind == "dirichlet":
            return partitions.dirichlet(labelled, self.n_sites, self.alpha, seed)
        groups = origins(folder, labelled.examples, self.kind)
        return partitions.natural(labelled, groups, self.n_sites)


def _check_strangers(labelled: Labelled, base: Model, records: Path) -> None:
    if base.card.patients & {*patient_ids(labelled)}:
        raise InputError(
            f"{records}: some of these patients trained {base.folder}, which --epsilon cannot "
            "undo. Start from a model of other patients."
        )


def simulate_folders(
    study: StudyConfig,
    base: Model | None,
    site_data: Sequence[SiteData],
    partition: Partition,
    out: Path,
    show: Callable[..., None],
    say: Callable[[str], object],
) -> Model:
    """One folder is divided among sites. Of several, each is a site, named after it."""
    names = [held.records.resolve().name for held in site_data]
    if len({*names}) < len(names):
        raise InputError("two of --records have the same name, which names the site. Rename one.")
    prepare_out(out)
    sites: list[Site] = []
    data: list[TrainingData] = []
    for name, held in zip(names, site_data, strict=True):
        if base and study.epsilon:
            _check_strangers(held.labelled(study)[0], base, held.records)
        corpus, recorded = held.read(study, show, say)
        if base:
            check_unseen(corpus.labelled, base)
        site_names = np.full(len(corpus.rows), name)
        if len(site_data) == 1:
            site_names = partition.site_names(corpus.labelled, held.records, study.seed)
        sites += sites_of(study, corpus, site_names, out, recorded)
        data += describe_patients(corpus.labelled.part("train"), "federated training")
    for site in sites:
        say(f"{site.name}: {len(site.training.rows):,} training ECGs")
    identity = " ".join(f"{site.name} {site.training.fingerprint}" for site in sites)
    coordinator = Coordinator(study, in_process(sites), out, identity, base, say=say)
    network = coordinator.train()
    model = save_model(network, coordinator.card(network, tuple(dict.fromkeys(data))), out)
    for done, site in enumerate(sites, 1):
        keep_personalised(site, as_arrays(network), model.card)
        show("personalising", done, len(sites))
    return model
