"""Receives a Kafka connection's responses straight into a buffer of their size.

aiokafka reads through an asyncio stream, which pauses the socket, wakes a task and copies twice for every piece of a
response. For fetches of megabytes that costs as much as decoding them.
"""

import asyncio
from typing import Any

_SIZE_BYTES = 4


class Frames(asyncio.BufferedProtocol):
    _unfilled: memoryview

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._start(_SIZE_BYTES, is_size=True)

    @classmethod
    def take_over(cls, connection: Any) -> None:
        """Take the place of an AIOKafkaConnection's stream, at a moment when it awaits no response."""
        if connection is not None and connection.connected() and not connection._requests:
            transport = connection._writer.transport
            if not isinstance(transport.get_protocol(), cls):
                transport.set_protocol(cls(connection))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._unfilled

    def buffer_updated(self, nbytes: int) -> None:
        self._unfilled = self._unfilled[nbytes:]
        if self._unfilled:
            return
        frame = self._frame
        if self._is_size:
            self._start(int.from_bytes(frame, "big"), is_size=False)
        else:
            self._start(_SIZE_BYTES, is_size=True)
            self._connection._handle_frame(frame)

    def connection_lost(self, error: Exception | None) -> None:
        self._connection._protocol.connection_lost(error)

    def _start(self, size: int, is_size: bool) -> None:
        self._frame, self._is_size = bytearray(size), is_size
        self._unfilled = memoryview(self._frame)
