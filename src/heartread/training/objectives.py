"""Losses for labels that are partly unknown."""

from torch import Tensor, nn


def known_bce(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy in which a negative target means unknown."""
    return nn.functional.binary_cross_entropy_with_logits(
        logits.float(), targets.clamp(min=0), (targets >= 0).float()
    )


def any_of_nll(logits: Tensor, allowed: Tensor) -> Tensor:
    """Minus the log of the probability given to the allowed classes together, for each item."""
    return -logits.float().log_softmax(dim=-1).masked_fill(~allowed, -1e4).logsumexp(dim=-1)
