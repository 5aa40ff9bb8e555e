"""A user's network, as a file for --plugin."""

from heartread import register_network
from heartread.networks.classifier import as_image, as_tokens
from heartread.networks.layers import TimeConv
from heartread.networks.strips import PATCH, StripNetwork


@register_network("patches")
class Patches(StripNetwork):
    def __init__(self, config):
        super().__init__(config)
        self.filters = TimeConv(8, config.width, PATCH, PATCH)

    def encode(self, signal):
        return (as_tokens(self.filters(as_image(signal))).relu(),)
