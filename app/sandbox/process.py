"""Child processes and scratch directories that cannot outlive this process, even when it is killed with SIGKILL.

Each has a watchdog: a shell that blocks on a pipe from this process, and cleans up when the kernel closes the pipe.
"""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from app.sandbox.errors import SandboxError

TAIL_LINES = 20
TAIL_BYTES = 16_384


def _start_watchdog(script: str, argument: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' HUP INT QUIT TERM; read -r line; {script}", "cardwatch-watchdog", argument],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


class Scratch:
    """A private temporary directory."""

    def __init__(self, name: str) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=f"cardwatch-{name}-"))
        # The pause lets whatever writes there die first.
        self._watchdog = _start_watchdog('sleep 1; rm -rf -- "$1"', str(self.path))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._watchdog.returncode is None:
            self._watchdog.kill()
            self._watchdog.communicate()


class Process:
    """A running child whose output is appended to a log.

    It joins its watchdog's process group. So it is watched from its first instruction, its own children die with it,
    and Ctrl-C reaches only the parent, which stops things in order.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        *,
        environ: Mapping[str, str] | None = None,
        user: pwd.struct_passwd | None = None,
        kill_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        self.name = name
        self.log = log
        self._watchdog = _start_watchdog('kill -s "$1" 0', kill_signal.name.removeprefix("SIG"))
        try:
            with log.open("ab") as output:
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    cwd=log.parent,
                    env={**os.environ, **(environ or {})},
                    process_group=self._watchdog.pid,
                    user=user.pw_uid if user else None,
                    group=user.pw_gid if user else None,
                    extra_groups=[] if user else None,
                )
        except OSError as error:
            self._watchdog.communicate()
            raise SandboxError(f"cannot start {name}: {error}") from None

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def check(self) -> None:
        """Raise, with the end of the log, if the child has exited."""
        status = self._child.poll()
        if status is not None:
            raise self._failure(f"was killed by signal {-status}" if status < 0 else f"exited with status {status}")

    def wait_until(self, ready: Callable[[], bool], what: str, timeout_seconds: float = 180) -> None:
        """Poll `ready`; raise if the child dies or the time runs out. `what` completes "did not ..."."""
        deadline = time.monotonic() + timeout_seconds
        while True:
            self.check()
            if ready():
                return
            if time.monotonic() > deadline:
                raise self._failure(f"did not {what} within {timeout_seconds:g} s")
            time.sleep(0.1)

    def finish(self) -> None:
        """Wait for a child that ends by itself, and raise if it failed."""
        try:
            if self._child.wait() != 0:
                self.check()
        finally:
            self.kill()

    def stop(self, stop_signal: signal.Signals = signal.SIGTERM, grace_seconds: float = 30) -> None:
        """Ask the child to shut down, and kill it if it does not."""
        try:
            self._child.send_signal(stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(grace_seconds)
        finally:
            self.kill()

    def kill(self) -> None:
        """End the child and its process group at once, as a crash would."""
        if self._watchdog.returncode is None:
            self._watchdog.communicate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(10)
        self._child.kill()
        self._child.wait()

    def _failure(self, what: str) -> SandboxError:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - TAIL_BYTES))
            lines = log.read().decode(errors="replace").splitlines()
        # A Java stack trace would push its own cause out of the tail.
        tail = [f"  {line}" for line in lines if not line.startswith("\tat ")][-TAIL_LINES:]
        return SandboxError("\n".join([f"{self.name} {what}. Its log ends:", *tail]))
