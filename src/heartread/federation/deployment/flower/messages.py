"""Requests and replies as the content of Flower messages. Nothing in them is code or a pickle."""

from typing import cast

import numpy as np
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.proto.message_pb2 import ObjectTree
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    no_object_id_recompute,
)
from safetensors.numpy import load, save

from heartread.federation.study import Arrays, Kind, Reply, Request


def from_request(request: Request) -> RecordDict:
    task = ConfigRecord({"kind": request.kind, "round": request.round, "card": request.card})
    return RecordDict({"arrays": _record(request.arrays), "task": task})


def to_request(content: RecordDict) -> Request:
    task = content.config_records["task"]
    return Request(
        cast(Kind, task["kind"]), cast(int, task["round"]), _arrays(content), str(task["card"])
    )


def from_reply(reply: Reply) -> RecordDict:
    return RecordDict({"arrays": _record(reply.arrays), "numbers": MetricRecord({**reply.numbers})})


def to_reply(content: RecordDict) -> Reply:
    numbers = content.metric_records["numbers"]
    return Reply(_arrays(content), {name: float(cast(float, n)) for name, n in numbers.items()})


def _record(arrays: Arrays) -> ArrayRecord:
    """Packed as one, because Flower spends two signed requests on every array."""
    return ArrayRecord({"safetensors": Array(np.frombuffer(save(arrays), np.uint8))})


def _arrays(content: RecordDict) -> Arrays:
    return load(content.array_records["arrays"]["safetensors"].numpy().tobytes())


def set_id(message: Message, message_id: str) -> None:
    """A patch: the id has no setter, and Flower's own programs write it like this."""
    message.metadata.__dict__["_message_id"] = message_id


def as_objects(message: Message) -> tuple[ObjectTree, dict[str, bytes]]:
    """Flower sends a message as a tree of objects, each named by its hash."""
    with no_object_id_recompute():
        set_id(message, message.object_id)
        objects = get_all_nested_objects(message)
        return get_object_tree(message), {name: part.deflate() for name, part in objects.items()}
