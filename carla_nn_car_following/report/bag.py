"""Writes a drive's topics as a rosbag2 in MCAP format. It needs the 'bag' extra, and no ROS."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..driving.episode import Tick
from ..messages.parts import Message, nanoseconds
from ..messages.scene import LATCHED, TOPIC_TYPES, SceneTopics
from ..scenario.case import Case
from ..support.errors import InputError, import_extra
from ..support.files import prepare_folder

METADATA = "metadata.yaml"


class BagRecorder:
    """An observer of one episode. The bag appears in `folder` once it is closed, and is then complete."""

    def __init__(self, folder: Path, case: Case) -> None:
        rosbag2 = import_extra("rosbags.rosbag2", "bag")
        prepare_folder(folder)
        name = folder.resolve().name or "bag"
        if (folder / METADATA).exists() or (folder / f"{name}.mcap").exists():
            raise InputError(f"{folder} holds a bag already. Remove it, or give --bag another folder.")
        self._folder, self._topics = folder, SceneTopics(case)
        self._connections: dict[str, Any] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix=".recording-", dir=folder)
        self._writer = rosbag2.Writer(
            Path(self._scratch.name) / name, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP
        )
        self._writer.open()

    def __call__(self, tick: Tick) -> None:
        for topic, fields in self._topics.messages(tick):
            data = _store().serialize_cdr(_build(TOPIC_TYPES[topic], fields), TOPIC_TYPES[topic])
            self._writer.write(self._connection(topic), nanoseconds(tick.t), data)

    def close(self) -> bool:
        """False if no tick came, so that there is no bag."""
        with self._scratch:
            self._writer.close()
            if self._connections:
                for file in (*self._writer.path.glob("*.mcap"), self._writer.path / METADATA):
                    file.replace(self._folder / file.name)
        return bool(self._connections)

    def _connection(self, topic: str) -> Any:
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                "/" + topic.lstrip("/"),
                TOPIC_TYPES[topic],
                typestore=_store(),
                offered_qos_profiles=[_latched()] if topic in LATCHED else [],
            )
        return self._connections[topic]


@cache
def _store() -> Any:
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


def _latched() -> Any:
    from rosbags import interfaces as qos

    unset = qos.QosTime(0, 0)
    return qos.Qos(
        history=qos.QosHistory.KEEP_LAST,
        depth=1,
        reliability=qos.QosReliability.RELIABLE,
        durability=qos.QosDurability.TRANSIENT_LOCAL,
        deadline=unset,
        lifespan=unset,
        liveliness=qos.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=unset,
        avoid_ros_namespace_conventions=False,
    )


def _build(kind: str, fields: Message) -> Any:
    """The library's classes have no defaults, so a field that is left out is set to zero here."""
    _, layout = _store().fielddefs[kind]
    given = {name: _value(shape, fields.get(name)) for name, shape in layout}
    assert fields.keys() <= given.keys(), f"{kind} has no {fields.keys() - given.keys()}"
    return _store().types[kind](**given)


def _value(shape: tuple[Any, Any], value: Any) -> Any:
    node, detail = shape
    if node.name == "NAME":
        return _build(detail, value or {})
    if node.name == "BASE":
        return value or ("" if detail[0] == "string" else 0)
    (item_node, item), length = detail
    if item_node.name == "NAME":
        return [_build(item, each) for each in value or []]
    if isinstance(value, bytes):
        return np.frombuffer(value, np.uint8)
    return np.array(value or [0] * length, dtype=item[0])
