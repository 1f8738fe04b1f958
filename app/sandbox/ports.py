"""Loopback ports for the sandbox's services."""

import random
import socket
import sys

from app.sandbox.errors import SandboxError

HOST = "127.0.0.1"
# Below the range that outgoing connections draw from, so none takes a port while its service restarts.
PORTS = range(20_000, 32_000)

_handed_out: set[int] = set()


def free_port(preferred: int | None = None) -> int:
    """Return the preferred port if nothing listens on it, else a free one that this process has not been given."""
    if preferred is not None and _is_free(preferred):
        return preferred
    # SystemRandom, so that processes which seed `random` alike still differ.
    for port in random.SystemRandom().sample(PORTS, 200):
        if port not in _handed_out and _is_free(port):
            _handed_out.add(port)
            return port
    raise SandboxError(f"no free port between {PORTS.start} and {PORTS.stop}")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        # This overlooks the last run's closed connections. Outside Linux it would overlook a wildcard listener too.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform == "linux")
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
        return True
