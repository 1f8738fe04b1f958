"""The life cycle that PostgreSQL, Kafka and Kafka Connect share."""

import signal
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from app.sandbox.errors import SandboxError
from app.sandbox.process import Process, Scratch


class Closable(ABC):
    """Starts on entering a `with` block, and closes on leaving it or on a failure to start."""

    @abstractmethod
    def start(self) -> Self: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception: object) -> None:
        self.close()


class Service(Closable):
    """A server that keeps its port and its data over any number of stops and kills, until `close`."""

    name: str
    stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self.process: Process | None = None
        self._scratch: Scratch | None = None

    @abstractmethod
    def _spawn(self) -> Process: ...

    @abstractmethod
    def _is_ready(self) -> bool: ...

    @property
    def directory(self) -> Path:
        if self._scratch is None:
            self._scratch = Scratch(self.name)
        return self._scratch.path

    @property
    def log(self) -> Path:
        return self.directory / f"{self.name}.log"

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.running

    def launch(self) -> Process:
        """Start the server unless it runs already, and do not wait for it."""
        if self.process is None or not self.process.running:
            self.kill()
            self.process = self._spawn()
        return self.process

    def start(self) -> Self:
        """Start the server unless it runs already, and wait until it serves."""
        self.launch().wait_until(self._is_ready, "start")
        return self

    def check(self) -> None:
        """Raise, with the end of its log, if the server has died."""
        self._started().check()

    def stop(self) -> None:
        """Shut down cleanly."""
        if self.process is not None:
            self.process.stop(self.stop_signal)
            self.process = None

    def kill(self) -> None:
        """Crash."""
        if self.process is not None:
            self.process.kill()
            self.process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """End the server and delete its data."""
        self.kill()
        if self._scratch is not None:
            self._scratch.remove()
            self._scratch = None

    def _started(self) -> Process:
        if self.process is None:
            raise SandboxError(f"{self.name} is not started")
        return self.process
