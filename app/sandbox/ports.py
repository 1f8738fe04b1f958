"""Loopback ports for the sandbox's services."""

import random
import socket
import sys

from app.sandbox.errors import SandboxError

HOST = "127.0.0.1"
# Below the range that outgoing connections draw from, so none takes a port while its service restarts.
PORTS = range(20_000, 32_000)

_reservations: list[socket.socket] = []


def free_port(preferred: int | None = None) -> int:
    """Return the preferred port if nothing listens on it, else a free one that no sandbox has been given."""
    if preferred is not None and _is_free(preferred):
        return preferred
    # SystemRandom, so that processes which seed `random` alike still differ.
    for port in random.SystemRandom().sample(PORTS, len(PORTS)):
        if _is_free(port) and _reserve(port):
            return port
    raise SandboxError(f"no free port between {PORTS.start} and {PORTS.stop}")


def _reserve(port: int) -> bool:
    """Hold the UDP port of that number until exit, which keeps other processes off it while its service is down."""
    reservation = socket.socket(type=socket.SOCK_DGRAM)
    try:
        reservation.bind((HOST, port))
    except OSError:
        reservation.close()
        return False
    _reservations.append(reservation)
    return True


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        # This overlooks the last run's closed connections. Outside Linux it would overlook a wildcard listener too.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform == "linux")
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
        return True
