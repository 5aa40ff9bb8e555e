"""Layers that the networks share. Sequences are `(batch, channels, rows, time)`."""

import torch
from torch import Tensor, nn


class TimeConv(nn.Conv2d):
    """A convolution along time. Two-dimensional, because those have the fast CPU kernels."""

    def __init__(
        self, inputs: int, outputs: int, size: int = 1, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__(inputs, outputs, (1, size), (1, stride), (0, padding))


class Residual(nn.Module):
    """Three taps, `dilation` apart: centred, or all in the past if `causal`."""

    shortcut: Tensor

    def __init__(self, width: int, dilation: int, causal: bool = False) -> None:
        super().__init__()
        self.history = 2 * dilation if causal else 0
        padding = (0, 0 if causal else dilation)
        self.conv = nn.Conv2d(width, width, (1, 3), padding=padding, dilation=(1, dilation))
        shortcut = torch.zeros_like(self.conv.weight)
        shortcut[:, :, 0, 2 if causal else 1] = torch.eye(width)
        self.register_buffer("shortcut", shortcut, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        conv, padded = self.conv, nn.functional.pad(x, (self.history, 0)) if self.history else x
        if self.training:
            return torch.relu(x + conv(padded))
        # With the shortcut inside the kernel, ONNX Runtime does the whole layer in one pass.
        weight = conv.weight + self.shortcut
        summed = nn.functional.conv2d(padded, weight, conv.bias, 1, conv.padding, conv.dilation)
        return torch.relu(summed)


def residuals(width: int, *dilations: int, causal: bool = False) -> nn.Sequential:
    return nn.Sequential(*(Residual(width, dilation, causal) for dilation in dilations))


class EncoderLayer(nn.Module):
    """A pre-norm transformer layer on `(batch, tokens, width)` that also returns its attention."""

    def __init__(
        self, width: int, heads: int, hidden: int = 0, activation: type[nn.Module] = nn.ReLU
    ) -> None:
        super().__init__()
        self.heads, hidden = heads, hidden or 2 * width
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), activation(), nn.Linear(hidden, width)
        )

    def forward(self, x: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
        rows = x.flatten(0, 1)  # on two axes, ONNX Runtime fuses each product with its bias
        normed, by_head = self.norm(rows), (*x.shape[:2], self.heads, -1)
        query, key, value = (
            linear(normed).reshape(by_head).transpose(1, 2)
            for linear in (self.query, self.key, self.value)
        )
        scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
        attention = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(dim=-1)
        rows = rows + self.out((attention @ value).transpose(1, 2).reshape(rows.shape))
        return (rows + self.feed_forward(rows)).reshape(x.shape), attention

    def first_token(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """What `forward` gives for the first token, at a fraction of the work.

        With one query, it is cheaper to carry that back through the key weights than to make
        every key, and to mix the tokens before the value weights than after.
        """
        normed, width = self.norm(x), x.shape[-1]
        own = torch.eye(self.heads, device=x.device).repeat_interleave(width // self.heads, dim=1)
        queries = self.query(normed[:, :1]) * (own * (width // self.heads) ** -0.5)
        attention = (queries @ self.key.weight @ normed.transpose(1, 2)).softmax(dim=-1)
        first = x[:, 0] + self.out((self.value(attention @ normed) * own).sum(dim=1))
        return first + self.feed_forward(first), attention


class Encoder(nn.Module):
    """Transformer layers, and the share of all their attention that each token receives."""

    def __init__(self, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer(width, heads) for _ in range(layers))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        received = []
        for layer in self.layers:
            tokens, attention = layer(tokens)
            received.append(attention.detach().mean(dim=(1, 2)))
        return tokens, torch.stack(received).mean(dim=0)


def sinusoids(length: int, width: int) -> Tensor:
    """The fixed position code of Vaswani et al. (2017), as `(length, width)`."""
    angles = torch.arange(length)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
