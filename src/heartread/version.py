"""The release, which the build also reads from here."""

__version__ = "0.5.0"
