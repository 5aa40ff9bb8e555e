"""The papers' experiments, as declarations on top of the one training loop."""
