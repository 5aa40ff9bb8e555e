"""A site's end: a SuperNode's connection, answered in this process.

The `flower-supernode` program runs whatever code a SuperLink sends it. This fetches none.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import httpx
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Error, Message
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    pull_and_inflate_object_from_tree,
)
from flwr.supercore.run import RunNotRunningException
from flwr.supercore.task_identity import TaskIdentity
from flwr.supernode.fleet_http_connection import http_request_response

from heartread.errors import InputError
from heartread.federation.deployment.flower import messages
from heartread.federation.study import Reply, Request


class RequestWithdrawn(Exception):
    """The coordinator went on, or restarted, before the reply reached it."""


class Connection:
    def __init__(self, calls: tuple[Any, ...]) -> None:
        self._node, self._receive, self._send, _, _, self._pull, self._push, self._confirm = calls

    def answer_next(self, answer: Callable[[Request], Reply | str]) -> Request | None:
        """Returns the request that was waiting, if any. A text as the answer reports a failure.

        Raises:
            ConnectionError: If the connection broke within TLS, which Flower does not retry.
            RequestWithdrawn: If the request or its reply could not be carried.
        """
        try:
            received = self._receive()
        except httpx.TransportError as error:
            raise ConnectionError from error
        if received is None:
            return None
        run, tree = received[0].metadata.run_id, received[1]
        TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = run, self._node, 0
        try:
            # Flower also delivers messages from one site to another.
            if received[0].metadata.src_node_id != SUPERLINK_NODE_ID:
                self._confirm(run, tree.object_id)
                return None
            message = pull_and_inflate_object_from_tree(
                tree, partial(self._pull, run), partial(self._confirm, run), return_type=Message
            )
            messages.set_id(message, tree.object_id)
            request = messages.to_request(message.content)
            self._reply(run, message, answer(request))
        except (httpx.HTTPError, ObjectPullError, ObjectPushError, RunNotRunningException) as error:
            raise RequestWithdrawn from error
        return request

    def _reply(self, run: int, asked: Message, reply: Reply | str) -> None:
        if isinstance(reply, str):
            message = Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, reply), reply_to=asked)
        else:
            message = Message(messages.from_reply(reply), reply_to=asked)
        tree, objects = messages.as_objects(message)
        wanted, session = self._send(message, tree, 0.0)
        # The root goes last: once it has all objects, the coordinator may shut down.
        for name in sorted(wanted, key=tree.object_id.__eq__):
            self._push(run, session, name, objects[name])


@contextmanager
def connect(
    address: str, authority: bytes, key: ec.EllipticCurvePrivateKey
) -> Iterator[Connection]:
    with ExitStack() as stack:
        try:
            calls = stack.enter_context(
                http_request_response(address, False, authority, (key, key.public_key()))
            )
        except SystemExit:
            raise InputError(
                f"{address}: refused this site, as not enrolled. Check the kit."
            ) from None
        yield Connection(calls)
