"""A site's end of the network: waiting, answering, and logging all that it sends."""

import hashlib
import json
import socket
import ssl
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from heartread.errors import InputError
from heartread.federation.deployment.flower.supernode import RequestWithdrawn, connect
from heartread.federation.deployment.kits import AUTHORITY, Kit, read_key
from heartread.federation.study import Reply, Request, size_of

_POLL_S = 0.5
Say = Callable[[str], object]


def take_part(
    folder: Path, kit: Kit, answer: Callable[[Request], Reply], log: Path, say: Say
) -> Request:
    """Answer the coordinator, waiting for it whenever it is away. Returns its `finish`."""
    key = read_key(folder)
    address = f"[{kit.host}]:{kit.port}" if ":" in kit.host else f"{kit.host}:{kit.port}"
    authority = (folder / AUTHORITY).read_bytes()
    say(f"Waiting for the coordinator at {address}, as {kit.name}.")
    _await_coordinator(kit, authority)
    with connect(address, authority, key) as connection:
        say("Connected.")
        while True:
            try:
                request = connection.answer_next(partial(_logged_reply, answer, log, say))
            except ConnectionError:
                _await_coordinator(kit, authority)
                time.sleep(_POLL_S)
            except RequestWithdrawn:
                say("The coordinator has moved on; waiting for its next request.")
            else:
                if request is None:
                    time.sleep(_POLL_S)
                elif request.kind == "finish":
                    return request
    raise InputError(f"{address}: the coordinator no longer accepts this site. Check the kit.")


def _await_coordinator(kit: Kit, authority: bytes) -> None:
    """Flower would take a false certificate for a network fault, and retry in silence."""
    trust = ssl.create_default_context(cadata=authority.decode())
    while True:
        try:
            with socket.create_connection((kit.host, kit.port), timeout=10) as plain:
                trust.wrap_socket(plain, server_hostname=kit.host).close()
            return
        except ssl.SSLCertVerificationError as error:
            raise InputError(
                f"{kit.host}: is not our coordinator ({error.verify_message}). Check the kit."
            ) from error
        except OSError:
            time.sleep(_POLL_S)


def _logged_reply(
    answer: Callable[[Request], Reply], log: Path, say: Say, request: Request
) -> Reply | str:
    entry = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "kind": request.kind,
        "round": request.round,
    }
    try:
        reply = Reply() if request.kind == "finish" else answer(request)
    except Exception as error:
        say(f"{request.kind} {request.round} failed: {error}")
        # The error's own words could name a file, and so a patient.
        sent: Reply | str = "it could not do the work; its operator can see why"
        entry |= {"error": sent}
    else:
        sent = reply
        digest = hashlib.sha256(b"".join(values.tobytes() for values in reply.arrays.values()))
        entry |= {
            "bytes": size_of(reply.arrays),
            "sha256": digest.hexdigest(),
            "numbers": reply.numbers,
        }
        entry |= {"arrays": {name: values.shape for name, values in reply.arrays.items()}}
        say(f"{request.kind} {request.round}: sending {size_of(reply.arrays):,} bytes")
    with log.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")
    return sent
