"""Pretraining without labels: NT-Xent, rebuilding masked spans, and latent prediction."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.networks.classifier import N_LEADS, as_image, as_tokens, pooled
from heartread.networks.layers import TimeConv, residuals
from heartread.networks.strips import PATCH, StripNetwork
from heartread.training.diagnosis import augmentations as augment
from heartread.training.loop import Batch, Hyperparameters, fast_precision

TEMPERATURE = 0.07
MASKED_SHARE = 0.15
PRETRAINING_STEPS = 2500
_LEARNING_RATE = 5e-3
_CROP = 250
_SPAN = 5  # samples in a masked span; spans that meet make longer ones
_MOST_WARP = 0.08
_HIDDEN_TOKENS, _HIDDEN_SHARE, _HIDDEN_LEADS = 5, 0.5, 0.25  # in latent prediction
_TEACHER_DECAY = 0.99


class LatentPredictor(nn.Module):
    """Predicts the tokens of hidden stretches, as a moving average of the network gives them.

    Its targets are features and not samples, so it need not predict noise.
    """

    def __init__(self, network: StripNetwork) -> None:
        super().__init__()
        width = network.config.width
        self.teacher = deepcopy(network).requires_grad_(False)
        self.predictor = nn.Sequential(residuals(width, 1, 2), TimeConv(width, width))

    def forward(self, network: StripNetwork, clean: Tensor, noisy: Tensor) -> Tensor:
        count, device = len(clean), clean.device
        n_stretches = clean.shape[-1] // (_HIDDEN_TOKENS * PATCH)
        order = torch.rand(count, n_stretches, device=device).argsort()
        hidden = (order < _HIDDEN_SHARE * n_stretches).repeat_interleave(_HIDDEN_TOKENS, dim=1)
        leads = torch.rand(count, N_LEADS, 1, device=device) > _HIDDEN_LEADS
        seen = noisy * leads * ~hidden.repeat_interleave(PATCH, dim=1)[:, None]
        with torch.no_grad():
            for average, current in zip(
                self.teacher.parameters(), network.parameters(), strict=True
            ):
                average.lerp_(current, 1 - _TEACHER_DECAY)
            tokens = self.teacher.tokens(clean)[0].float()
            # Standardised at each place, so that neither a constant nor a position code will do.
            targets = (tokens - tokens.mean(dim=0)) / (tokens.std(dim=0) + 1e-3)
        with fast_precision(clean):
            context = network.tokens(seen)[0].transpose(1, 2)
            predicted = as_tokens(self.predictor(as_image(context))).float()
        errors = nn.functional.smooth_l1_loss(predicted, targets, reduction="none").mean(dim=-1)
        return (errors * hidden).sum() / hidden.sum()


class Pretrainer(nn.Module):
    """A network with the heads that only pretraining needs."""

    def __init__(self, network: StripNetwork, latent: bool = False) -> None:
        super().__init__()
        width = network.config.width
        self.network = network
        self.projection = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.decoder = nn.Linear(width, N_LEADS * PATCH)
        self.latent = LatentPredictor(network) if latent else None

    def hyperparameters(self, steps: int) -> Hyperparameters:
        return Hyperparameters(steps, _LEARNING_RATE, self.network.weight_decay)


@dataclass(frozen=True)
class ViewSampler:
    strips: Array
    rows: Array
    crop: int = _CROP
    batch: int = 128

    def __call__(self, rng: Generator) -> dict[str, Array]:
        rows = rng.choice(self.rows, min(self.batch, len(self.rows)), replace=False)
        first, second = (self._view(rows, rng) for _ in range(2))
        order = rng.random((len(rows), self.crop // _SPAN)).argsort()
        masked = (order < round(MASKED_SHARE * order.shape[1])).repeat(_SPAN, axis=1)
        return {
            "clean": first,
            "first": augment.noisy(first, rng, 0.04),
            "second": augment.noisy(second, rng, 0.04),
            "masked": masked[:, None],
        }

    def _view(self, rows: Array, rng: Generator) -> Array:
        cut = augment.crops(self.strips, rows, round(self.crop * (1 + _MOST_WARP)), rng)
        view: Array = augment.warped(cut, self.crop, rng) * augment.gains(rng, len(rows), 0.15)
        return view


def nt_xent(first: Tensor, second: Tensor) -> Tensor:
    """Each embedding must pick its twin out of all the others (Chen et al. 2020)."""
    embeddings = nn.functional.normalize(torch.cat([first, second]), dim=1)
    likeness = (embeddings @ embeddings.T / TEMPERATURE).fill_diagonal_(-torch.inf)
    twins = torch.arange(len(embeddings), device=first.device).roll(len(first))
    return nn.functional.cross_entropy(likeness, twins)


@dataclass(frozen=True)
class SelfSupervisedLoss:
    contrastive: float = 1.0
    masked: float = 0.5
    latent: float = 0.0

    @property
    def key(self) -> str:
        """As stored checkpoints spell it."""
        latent = f", latent={self.latent}" if self.latent else ""
        return f"SelfSupervised(contrastive={self.contrastive}, masked={self.masked}{latent})"

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(model, Pretrainer)
        loss = batch["first"].new_zeros(())
        if self.contrastive or self.masked:
            loss = loss + self._contrast_and_rebuild(model, batch)
        if self.latent:
            assert model.latent, "make the Pretrainer with latent=True"
            loss = loss + self.latent * model.latent(model.network, batch["clean"], batch["first"])
        return loss

    def _contrast_and_rebuild(self, model: Pretrainer, batch: Batch) -> Tensor:
        count, masked = len(batch["first"]), batch["masked"]
        # The first view serves both objectives, which saves a third pass.
        first = batch["first"] * ~masked if self.masked else batch["first"]
        loss = first.new_zeros(())
        with fast_precision(first):
            strips = torch.cat([first, batch["second"]]) if self.contrastive else first
            tokens = model.network.tokens(strips)[0]
            embeddings = model.projection(pooled(tokens)).float()
            patches = model.decoder(tokens[:count]).float()
        if self.contrastive:
            loss = loss + self.contrastive * nt_xent(*embeddings.split(count))
        if self.masked:
            rebuilt = patches.unflatten(2, (N_LEADS, PATCH)).transpose(1, 2).flatten(2)
            # In units of each view's own size, or millivolt errors would vanish beside NT-Xent.
            size = batch["clean"].abs().mean(dim=(1, 2), keepdim=True).clamp(min=0.01)
            errors = (rebuilt - batch["clean"] / size).abs()
            loss = loss + self.masked * (errors * masked).sum() / (N_LEADS * masked.sum())
        return loss
