"""What the coordinator's command and a site's command each do, from kit to model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heartread.federation.coordinator import Coordinator
from heartread.federation.deployment.kits import BASE, read_kit
from heartread.federation.deployment.node import Say, take_part
from heartread.federation.deployment.server import serving
from heartread.federation.site import Site, as_arrays
from heartread.federation.site_data import PRIVATE, SiteData, keep_personalised, prepare_out
from heartread.federation.study import Reply, Request
from heartread.models import Card, Model
from heartread.training.export import save_model

_REJOIN_S = 60  # sites try to reach a lost coordinator less and less often


@dataclass(frozen=True)
class Timeouts:
    at_start_s: float
    for_a_site_s: float
    fewest_sites: int


def run_coordinator(
    folder: Path, out: Path, listen: str | None, timeouts: Timeouts, say: Say
) -> Model:
    kit = read_kit(folder, for_coordinator=True)
    base = Model(folder / BASE) if (folder / BASE).exists() else None
    resuming = prepare_out(out)
    fewest = min(timeouts.fewest_sites, len(kit.enrolled))
    with serving(
        folder, kit, listen or kit.host, out / "superlink.db", timeouts.for_a_site_s
    ) as link:

        def exchange(request: Request) -> dict[str, Reply | str]:
            link.wait_for(fewest, timeouts.for_a_site_s)
            return link.exchange(request)

        say(f"Listening on port {kit.port} for {', '.join(kit.enrolled)}.")
        link.wait_for(
            len(kit.enrolled),
            min(timeouts.at_start_s, _REJOIN_S) if resuming else timeouts.at_start_s,
        )
        coordinator = Coordinator(kit.study, exchange, out, str(kit.enrolled), base, fewest, say)
        network = coordinator.train()
        model = save_model(network, coordinator.card(network, PRIVATE), out)
        link.exchange(Request("finish", 0, as_arrays(network), model.card.model_dump_json()))
    return model


def run_site(
    folder: Path, site_data: SiteData, out: Path, show: Callable[..., None], say: Say
) -> None:
    kit = read_kit(folder, for_coordinator=False)
    corpus, recorded = site_data.read(kit.study, show, say)
    site = Site(kit.name, kit.study, corpus, recorded, out, ledger=folder / "privacy.json")
    out.mkdir(parents=True, exist_ok=True)
    last = take_part(folder, kit, site.answer, out / "sent.jsonl", say)
    card = Card.model_validate_json(last.card)
    save_model(site.network_with(last.arrays), card, out / "shared")
    keep_personalised(site, last.arrays, card)
