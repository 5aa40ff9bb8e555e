"""A federation across machines: kits, the coordinator's server and a site's connection."""
