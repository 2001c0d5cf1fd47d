"""A kombu transport that carries Nova's RPC between processes without a broker.

A queue is a folder of messages. Its consumers sleep on a named pipe, which a sender rings.
"""

from __future__ import annotations

import collections
import contextlib
import os
import select
import socket
import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

import kombu.transport
from kombu.transport import virtual
from kombu.utils import json

from gpulab.folder import CLOUD_INSIDE

_SPOOL = CLOUD_INSIDE / "bus"
_BELL = "bell"


def install() -> None:
    kombu.transport.TRANSPORT_ALIASES["spool"] = f"{__name__}:Transport"


class Channel(virtual.Channel):
    supports_fanout = True
    do_restore = False

    def __init__(self, connection: Any, **options: object) -> None:
        super().__init__(connection, **options)
        self.events: dict[str, set[object]] = collections.defaultdict(set)  # kombu's producers expect py-amqp's
        self.bells: dict[str, int] = {}

    def basic_consume(self, queue: str, *arguments: object, **options: object) -> Any:
        if queue not in self.bells:
            self.bells[queue] = os.open(_folder(queue) / _BELL, os.O_RDWR | os.O_NONBLOCK)
        return super().basic_consume(queue, *arguments, **options)

    def basic_publish(self, message: dict[str, Any], exchange: str, routing_key: str, **options: object) -> None:
        """oslo.messaging names each queue after its routing key, or else after its fanout exchange."""
        self._inplace_augment_message(message, exchange, routing_key)
        if exchange.endswith("_fanout"):
            # Such a queue dies with its consumer.
            queues = [folder.name for folder in _SPOOL.glob(f"{exchange}_*") if _ring(folder)]
        else:
            queues = [routing_key]
        for queue in queues:
            folder = _folder(queue)
            draft = folder / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
            draft.write_text(json.dumps(message))
            draft.rename(draft.with_suffix(".json"))
            _ring(folder)

    def close(self) -> None:
        super().close()
        while self.bells:
            os.close(self.bells.popitem()[1])

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for path in sorted((_SPOOL / queue).glob("*.json")):
            # Of several consumers, the one that manages to delete a message owns it.
            with contextlib.suppress(FileNotFoundError):
                text = path.read_text()
                path.unlink()
                return json.loads(text)
        raise Empty

    def _queue_bind(self, *arguments: object) -> None:
        """Routing goes by name, so there are no bindings to keep."""

    def _purge(self, queue: str) -> int:
        return 0


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "spool"

    def drain_events(self, connection: object, timeout: float | None = None) -> None:
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            with contextlib.suppress(Empty):
                self.cycle.get(self._deliver, timeout=timeout)
                return
            bells = [bell for channel in self.channels for bell in channel.bells.values()]
            rung = select.select(bells, [], [], None if deadline is None else max(0, deadline - time.monotonic()))[0]
            if not rung:
                raise socket.timeout  # noqa: UP041 - not yet TimeoutError on the Pythons of older Novas
            for bell in rung:
                with contextlib.suppress(BlockingIOError):
                    os.read(bell, 4096)


def _folder(queue: str) -> Path:
    folder = _SPOOL / queue
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        os.mkfifo(folder / _BELL)
    return folder


def _ring(folder: Path) -> bool:
    """Wake a queue's consumers, and tell whether it has any."""
    try:
        bell = os.open(folder / _BELL, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with contextlib.suppress(BlockingIOError, BrokenPipeError):
        os.write(bell, b"!")
    os.close(bell)
    return True
