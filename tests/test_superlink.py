"""Message handling between the coordinator and sites, on Flower's real state and in one process."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from time import monotonic, sleep
from unittest.mock import Mock

import pytest
from flwr.app import Error, Message
from flwr.common.constant import SUPERLINK_NODE_ID

from heartread.federation.deployment.flower import messages
from heartread.federation.deployment.flower.superlink import SuperLink
from heartread.federation.deployment.flower.supernode import Connection
from heartread.federation.study import Reply, Request

REQUEST = Request("train", 1, {}, "")
TIMEOUT_S = 20


@pytest.fixture
def link(tmp_path):
    """A SuperLink with the sites lima and oslo online."""
    link = SuperLink(tmp_path / "superlink.db", {"lima": "key 1", "oslo": "key 2"}, TIMEOUT_S)
    for node_id in link._nodes.values():
        link._state.activate_node(node_id, 60)
        link._state.get_messages(dst_node_id=node_id)
    return link


@contextmanager
def start_exchange(link):
    """Yield the future answers, and each site's request once both are stored."""
    with ThreadPoolExecutor(1) as executor:
        answers, deadline = executor.submit(link.exchange, REQUEST), monotonic() + TIMEOUT_S
        requests = {}
        for name, node_id in link._nodes.items():
            while not (inbox := link._state.get_messages(dst_node_id=node_id)):
                assert monotonic() < deadline
                sleep(0.01)
            requests[name] = inbox[0]
        yield answers, requests


def create_reply(request, count):
    return Message(messages.from_reply(Reply({}, {"count": count})), reply_to=request)


def test_error_reply_and_offline_site_end_exchange_before_timeout(link):
    with start_exchange(link) as (answers, requests):
        link._send(Message(Error(1, "out of memory"), reply_to=requests["lima"]))
        link._state.deactivate_node(link._nodes["oslo"])
    assert answers.result() == {"lima": "out of memory", "oslo": "connection lost"}
    assert not link._state.get_messages(dst_node_id=link._nodes["oslo"])
    assert not link._state.get_messages(dst_node_id=SUPERLINK_NODE_ID)


def test_reply_to_another_sites_request_is_ignored(link):
    with start_exchange(link) as (answers, requests):
        misaddressed = create_reply(requests["lima"], 1)
        misaddressed.metadata.__dict__["_src_node_id"] = link._nodes["oslo"]
        link._send(misaddressed)
        link._send(create_reply(requests["oslo"], 2))
        link._state.deactivate_node(link._nodes["lima"])
    assert answers.result() == {"lima": "connection lost", "oslo": Reply({}, {"count": 2})}


def test_site_discards_request_from_another_site():
    message = Mock(metadata=Mock(run_id=7, src_node_id=SUPERLINK_NODE_ID + 1))
    receive, confirm, answer = Mock(return_value=(message, Mock(object_id="id"))), Mock(), Mock()
    connection = Connection((5, receive, None, None, None, None, None, confirm))
    assert connection.answer_next(answer) is None
    confirm.assert_called_once_with(7, "id")
    answer.assert_not_called()
