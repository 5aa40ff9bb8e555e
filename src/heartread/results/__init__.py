"""An analysis as files: writing them without losing anything, and loading them."""
