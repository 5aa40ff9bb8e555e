"""Training only a network's heads, on features that its frozen layers compute once."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.networks.classifier import Classifier, Head
from heartread.training.diagnosis.corpus import Corpus
from heartread.training.diagnosis.publishing import predict
from heartread.training.loop import Hyperparameters

Seen = dict[nn.Module, list[tuple[Tensor, Tensor]]]
LEARNING_RATE = 1e-3
# The best on Chapman's validation patients, for features of norm 1.
_SGD_RATE, _CLIP = 10, 0.5


class LinearProbe(Classifier):
    """A network's own heads, from their inputs side by side to the network's logits."""

    shares: Tensor
    """`(heads, 1, classes)`: what each head's output counts for in each logit."""

    def __init__(self, network: Classifier) -> None:
        super().__init__(network.config)
        heads = _heads(network)
        self.heads, self._widths = nn.ModuleList(heads), [head.in_features for head in heads]
        with torch.random.fork_rng(devices=[]), _watching(network) as seen:
            torch.manual_seed(0)  # so that every site finds the same `feature_norm`
            logits = network.eval()(*(tensor for tensor, _ in network.example_inputs().values()))[0]
        refusal = InputError(
            f"--freeze needs each logit of {network.architecture} to be a weighted sum of Head "
            "layers. Leave it out; or leave out any class that is listed with all its statements."
        )
        if not heads or any([out.shape for _, out in seen[h]] != [logits.shape] for h in heads):
            raise refusal
        inputs, outputs = zip(*(seen[head][0] for head in heads), strict=True)
        slopes = torch.autograd.grad(logits[0].sum(), outputs)
        self.register_buffer("shares", torch.stack(slopes)[:, :1])
        found = self.member_logits({"features": torch.cat(inputs, dim=1)})[0]
        if not torch.allclose(found, logits, atol=1e-3):
            raise refusal
        squares = torch.stack([x.detach().square().sum(dim=1).mean() + 1 for x in inputs])
        self.feature_norm = float((squares @ self.shares[:, 0].square()).max().sqrt())
        """Of a logit's gradient, on no patient's data. It sets the scale of a step."""

    @property
    def clip(self) -> float:
        return _CLIP * self.feature_norm

    def optimiser(self, hyperparameters: Hyperparameters) -> torch.optim.Optimizer:
        """Plain SGD, in which noise and each site's bias cancel in the average.

        The rate is for a whole round, so that a site with more steps does not count for more.
        """
        per_round = _SGD_RATE * hyperparameters.learning_rate / LEARNING_RATE / self.feature_norm**2
        return torch.optim.SGD(self.parameters(), per_round / hyperparameters.steps)

    def member_weights(self) -> float:
        return float(self.config.classes)  # sums their losses, so more classes learn no slower

    def member_logits(self, batch: Mapping[str, Tensor]) -> Tensor:
        features = torch.split(batch["features"], self._widths, dim=1)
        outputs = torch.stack([head(x) for head, x in zip(self.heads, features, strict=True)])
        return (outputs * self.shares).sum(dim=0, keepdim=True)


@dataclass(frozen=True)
class FeatureSampler:
    features: Array
    targets: Array
    batch: int

    def __call__(self, rng: Generator) -> dict[str, Array]:
        return self.draw(rng.integers(len(self.targets), size=self.batch), rng)

    def draw(self, chosen: Array, _: Generator) -> dict[str, Array]:
        return {"features": self.features[chosen], "target": self.targets[chosen].astype("f4")}


def features_of(network: Classifier, corpus: Corpus) -> Array:
    """What `LinearProbe` takes, for each ECG."""
    with _watching(network) as seen:
        predict(network, corpus.arrays, corpus.rows)
    return np.hstack([torch.cat([x for x, _ in calls]).cpu().numpy() for calls in seen.values()])


def freeze_all_but_heads(network: Classifier) -> None:
    network.requires_grad_(False)
    for head in _heads(network):
        head.requires_grad_(True)


def _heads(network: Classifier) -> list[Head]:
    return [module for module in network.modules() if isinstance(module, Head)]


@contextmanager
def _watching(network: Classifier) -> Iterator[Seen]:
    """Each head's input and output, for each time that it is called."""
    seen: Seen = {head: [] for head in _heads(network)}
    with ExitStack() as hooks:
        for head in seen:
            hook = head.register_forward_hook(lambda h, x, out: seen[h].append((x[0], out)))
            hooks.enter_context(hook)
        yield seen
