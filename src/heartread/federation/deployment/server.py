"""The coordinator's TLS server, through which only the sites' part of Flower can be reached.

The `flower-superlink` program also serves its Control API on the sites' port, to anybody.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from heartread.errors import InputError
from heartread.federation.deployment.flower.superlink import FLEET_PATH, LARGEST_BODY, SuperLink
from heartread.federation.deployment.kits import CERTIFICATE, KEY, Kit


def fleet_only(app: ASGIApp) -> ASGIApp:
    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        chosen = app
        if scope["type"] != "lifespan":
            length = Headers(scope=scope).get("content-length", "")
            if scope.get("method") != "POST" or not scope["path"].startswith(FLEET_PATH):
                chosen = Response(status_code=404)
            elif not length.isdecimal() or int(length) > LARGEST_BODY:
                chosen = Response(status_code=413)
        await chosen(scope, receive, send)

    return gate


@contextmanager
def serving(
    folder: Path, kit: Kit, listen: str, database: Path, patience_s: float
) -> Iterator[SuperLink]:
    try:
        family = socket.AF_INET6 if ":" in listen else socket.AF_INET
        listener = socket.create_server((listen, kit.port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {listen}, port {kit.port} ({error.strerror}). "
            "Stop what uses it, or give this machine's own address with --listen."
        ) from error
    link = SuperLink(database, kit.enrolled, patience_s)
    config = uvicorn.Config(
        fleet_only(link.app),
        ssl_keyfile=folder / KEY,
        ssl_certfile=folder / CERTIFICATE,
        ws="none",
        log_level="critical",
        timeout_graceful_shutdown=2,
        callback_notify=link.keep_alive,
        timeout_notify=10,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield link
    finally:
        server.should_exit = True
        thread.join(5)
