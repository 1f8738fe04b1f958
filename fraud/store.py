"""Where the router and the scorer keep state: bytes by key. This one is in memory; the worker's is durable."""

from typing import Final

from mypy_extensions import i64

GROUP: Final = 64  # keys to prefetch at a time


class Store:
    def __init__(self) -> None:
        self.values: dict[bytes, bytes] = {}

    def prefetch(self, keys: list[bytes]) -> None:
        """Prepare for these keys to be read next."""

    def get(self, key: bytes) -> bytes:
        """Return the value, which is empty for an absent key."""
        return self.values.get(key, b"")

    def peek(self, key: bytes) -> bytes:
        """Like `get`, for a scan, which should not fill a cache."""
        return self.get(key)

    def put(self, key: bytes, value: bytes, unchanged: i64) -> None:
        """Replace a value whose first `unchanged` bytes stay as they were. An empty value removes the key."""
        if value:
            self.values[key] = value
        else:
            self.values.pop(key, None)

    def all_keys(self) -> list[bytes]:
        return list(self.values)
