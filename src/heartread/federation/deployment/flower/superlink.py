"""The coordinator's end: a SuperLink in this process."""

import time
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from flwr.app import Message
from flwr.common.constant import (
    HEARTBEAT_DEFAULT_INTERVAL,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
)
from flwr.server.superlink.linkstate import LinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.state.alembic import utils as migrations
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.cli.flower_superlink import SuperLinkLifespan
from flwr.superlink.config_loader import SuperLinkLifespanConfig, load_control_authn_plugin
from flwr.superlink.main import create_app

from heartread.federation.deployment.flower import messages
from heartread.federation.study import Reply, Request

FLEET_PATH = "/v1/fleet/"
"""Of all that sites call."""
LARGEST_BODY = 8_000_000  # Flower cuts arrays into chunks of 5 MB
_POLL_S = 0.1
_build_flower_alembic_config = migrations.build_alembic_config


def _build_alembic_config(engine: Any) -> Any:
    """A patch: Alembic's default would split the path of Flower's migrations at each space."""
    config = _build_flower_alembic_config(engine)
    config.set_main_option("path_separator", "newline")
    return config


migrations.build_alembic_config = _build_alembic_config


class SuperLink:
    """One Flower run, whose messages go to the enrolled sites that are connected."""

    def __init__(self, database: Path, public_keys: Mapping[str, str], patience_s: float) -> None:
        """`database` keeps the sites' node ids, so that they carry on through a restart."""
        settings: dict[str, Any] = dict.fromkeys(f.name for f in fields(SuperLinkLifespanConfig))
        settings |= {
            "enable_supernode_auth": True,
            "isolation": "process",  # which starts nothing that could run an app
            "database": str(database),
            "authn_plugin": load_control_authn_plugin(),
        }
        self.app = create_app(SuperLinkLifespanConfig(**settings), SuperLinkLifespan)
        state: LinkState = self.app.state.linkstate_factory.state()
        self._state, self._patience_s = state, patience_s
        self._nodes = {name: self._enrol(key.encode()) for name, key in public_keys.items()}
        self._silent = set(self._nodes.values())
        self._follow_sites()
        for earlier in state.get_run():
            state.stop_run(earlier.run_id)
        self._run = state.create_run(
            None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
        )
        self._task = state.get_run(run_ids=[self._run])[0].primary_task_id or 0
        state.claim_task(self._task)
        state.activate_task(self._task)
        TaskIdentity.run_id, TaskIdentity.task_id = self._run, self._task
        TaskIdentity.node_id = SUPERLINK_NODE_ID

    def _enrol(self, key: bytes) -> int:
        return self._state.get_node_id_by_public_key(key) or self._state.create_node(
            NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, HEARTBEAT_DEFAULT_INTERVAL
        )

    def _follow_sites(self) -> None:
        """A patch: for a minute, Flower would wait on a dead site and bar its restart."""
        state: Any = self._state
        activate, pull = state.activate_node, state.get_messages

        def reactivate(node_id: int, heartbeat_interval: float) -> Any:
            state.deactivate_node(node_id)
            return activate(node_id, heartbeat_interval)

        def record_pull(*, dst_node_id: int, **options: Any) -> Any:
            self._silent.discard(dst_node_id)
            return pull(dst_node_id=dst_node_id, **options)

        state.activate_node, state.get_messages = reactivate, record_pull

    async def keep_alive(self) -> None:
        self._state.acknowledge_task_heartbeat(self._task)

    def connected(self) -> dict[str, int]:
        online = self._state.get_nodes(self._run) - self._silent
        return {name: node for name, node in self._nodes.items() if node in online}

    def wait_for(self, count: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while len(self.connected()) < count and time.monotonic() < deadline:
            time.sleep(_POLL_S)

    def exchange(self, request: Request) -> dict[str, Reply | str]:
        content, deadline = messages.from_request(request), time.monotonic() + self._patience_s
        answers: dict[str, Reply | str] = dict.fromkeys(self._nodes, "not connected")
        waiting = {}
        for name, node in self.connected().items():
            waiting[self._send(Message(content, node, "train", ttl=self._patience_s + 60))] = name
            answers[name] = f"no reply within {self._patience_s:g} s"
        while waiting and time.monotonic() < deadline:
            time.sleep(_POLL_S)
            # Read before the replies, because a site disconnects right after its last one.
            online_nodes = self._state.get_nodes(self._run)
            replies = self._state.get_messages(dst_node_id=SUPERLINK_NODE_ID, run_id=self._run)
            # Flower authenticates a reply's sender, but lets it name any request.
            reply_ids = {
                (metadata.reply_to_message_id, metadata.src_node_id): metadata.message_id
                for metadata in (reply.metadata for reply in replies)
            }
            for request_id, name in list(waiting.items()):
                reply_id = reply_ids.get((request_id, self._nodes[name]))
                if reply_id and (answer := self._receive(reply_id)) is not None:
                    answers[waiting.pop(request_id)] = answer
                elif self._nodes[name] not in online_nodes:
                    answers[waiting.pop(request_id)] = "connection lost"
        for name in waiting.values():  # until it is heard from again, rounds do not wait for it
            self._silent.add(self._nodes[name])
        self._state.cancel_messages(run_id=self._run)  # also deletes their stored objects
        return answers

    def _send(self, message: Message) -> str:
        tree, objects = messages.as_objects(message)
        session = self._state.start_session(self._run)
        for name in self._state.store_message_and_object_tree(message, tree, session)[1]:
            self._state.store_object(self._run, session, name, objects[name])
        return message.metadata.message_id

    def _receive(self, message_id: str) -> Reply | str | None:
        """Return the reply or its error text, or None until all its objects are uploaded."""
        store = self._state.object_store
        try:
            names = [
                node.object_id for node in iterate_object_tree(store.get_object_tree(message_id))
            ]
            if not all(objects := [store.get(name) or b"" for name in reversed(names)]):
                return None
            whole = inflate_object_from_contents(
                message_id, dict(zip(reversed(names), objects, strict=True))
            )
            assert isinstance(whole, Message)
            if whole.has_error():
                return whole.error.reason or "it failed"
            return messages.to_reply(whole.content)
        except Exception:  # whatever a site sends, the round goes on
            return "update rejected: it cannot be read"
