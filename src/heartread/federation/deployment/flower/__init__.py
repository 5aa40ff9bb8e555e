"""The adapter to Flower. Nothing else imports it, so an upgrade of Flower touches only this.

It uses Flower's internal modules, which is why the version is pinned, and has three patches:
`superlink._build_alembic_config`, `superlink.SuperLink._follow_sites` and `messages.set_id`.
"""

import os

# Flower reads these when it is imported.
os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
os.environ["FLWR_DISABLE_UPDATE_CHECK"] = "1"
os.environ["FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION"] = "1"
os.environ.setdefault("FLWR_LOG_LEVEL", "ERROR")
