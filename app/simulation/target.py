"""What every target of the simulator does."""

from collections.abc import Sequence
from typing import Protocol

import click

from app.simulation.rows import Row


class TargetError(click.ClickException):
    """The target cannot be written to. The message names the cause."""


class Target(Protocol):
    def write(self, rows: Sequence[Row]) -> list[int]:
        """Write rows in order, and return the ids given to the transactions among them."""

    def close(self) -> None: ...
