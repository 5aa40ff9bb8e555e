"""The one training loop, and what each shipped model plugs into it."""
