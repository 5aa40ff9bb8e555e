"""PyTorch modules. None uses BatchNorm, and attention is built from linear layers."""
