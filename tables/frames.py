"""Receives a fetch response straight into one `bytes`, and leaves its records there.

aiokafka reads through an asyncio stream, which pauses the socket, wakes a task and copies twice for every piece of a
response, and then copies the records out of it. For fetches of megabytes that costs as much as decoding them.
"""

import asyncio
import socket
from copy import deepcopy
from functools import cache
from io import SEEK_CUR, BytesIO
from typing import Any

from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.types import Int32

_SIZE_BYTES = 4
_WAKE_BYTES = 1 << 20  # a broker sends 100 kB at a time, and waking for each costs more than copying it


class InPlaceFetch(FetchRequest):  # type: ignore[misc]
    """In its response, a partition's records are the whole frame, and where in it they start and end."""

    def build(self, version: Any) -> Any:
        request = super().build(version)
        request.RESPONSE_TYPE = _with_spans(version.RESPONSE_TYPE)
        return request


class _Span:
    @staticmethod
    def decode(frame: BytesIO) -> tuple[bytes, int, int]:
        length = max(0, Int32.decode(frame))
        return frame.getvalue(), frame.tell(), frame.seek(length, SEEK_CUR)


@cache
def _with_spans(response: Any) -> type:
    schema = deepcopy(response.SCHEMA)
    partition = schema.fields[-1].array_of.fields[-1].array_of
    partition.fields = (*partition.fields[:-1], _Span)
    return type(response.__name__, (response,), {"SCHEMA": schema})


class Frames(asyncio.BufferedProtocol):
    _unfilled: memoryview

    def __init__(self, connection: Any, transport: asyncio.Transport) -> None:
        self._connection = connection
        # Under TLS, part of a frame may have left the socket already.
        self._socket = None if transport.get_extra_info("sslcontext") else transport.get_extra_info("socket")
        self._wake_bytes = 1
        self._start(_SIZE_BYTES, is_size=True)

    @classmethod
    def take_over(cls, connection: Any) -> None:
        """Take the place of an AIOKafkaConnection's stream, at a moment when it awaits no response."""
        if connection is not None and connection.connected() and not connection._requests:
            transport = connection._writer.transport
            if not isinstance(transport.get_protocol(), cls):
                transport.set_protocol(cls(connection, transport))

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._unfilled

    def buffer_updated(self, nbytes: int) -> None:
        self._unfilled = self._unfilled[nbytes:]
        if not self._unfilled:
            self._end_frame()
        wake_bytes = min(len(self._unfilled), _WAKE_BYTES) if self._size > _WAKE_BYTES else 1
        if self._socket and wake_bytes != self._wake_bytes:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, wake_bytes)
            self._wake_bytes = wake_bytes

    def _end_frame(self) -> None:
        frame = self._frame
        if self._is_size:
            self._start(int.from_bytes(frame.getvalue(), "big"), is_size=False)
        else:
            self._start(_SIZE_BYTES, is_size=True)
            asyncio.get_running_loop().call_soon(self._hand_over, frame)

    def connection_lost(self, error: Exception | None) -> None:
        self._connection._protocol.connection_lost(error)

    def _hand_over(self, frame: BytesIO) -> None:
        """By now the event loop has let go of its view of the frame, so that `getvalue` copies nothing."""
        if self._connection._requests:  # else it was closed meanwhile
            try:
                self._connection._handle_frame(frame.getvalue())
            except Exception as error:
                self._connection.close(exc=error)

    def _start(self, size: int, is_size: bool) -> None:
        self._frame, self._size, self._is_size = BytesIO(bytes(size)), size, is_size
        self._unfilled = self._frame.getbuffer()
