"""An `Analysis` as files and as a page."""
