"""What a replay tells the person running it, on standard error: refused records, remarks and progress."""

import sys
from collections import Counter
from types import TracebackType
from typing import Self

import click

MAX_LISTED = 100  # a wrong setting refuses every record; the rest are counted by message
MAX_MESSAGES = 100
STEPS = 1000


class BadFile(click.ClickException):
    """A file that cannot be read at all."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")


class Report:
    """Use as a context manager. Leaving it after any record was refused sums them up and exits with status 1."""

    def __init__(self) -> None:
        self.refused = 0
        self._unlisted: Counter[str] = Counter()
        self._bar = click.progressbar(length=STEPS, label="Replaying", file=sys.stderr, hidden=not sys.stderr.isatty())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        self.clear_bar()
        if kind is None and self.refused:
            for message, count in self._unlisted.most_common():
                self.remark(f"{count:,} more: {message}")
            raise click.ClickException(f"{self.refused:,} record{'s' * (self.refused > 1)} could not be read")

    def refuse(self, place: str, message: str) -> None:
        self.refused += 1
        if self.refused <= MAX_LISTED:
            self.remark(f"{place}: {message}")
        elif message in self._unlisted or len(self._unlisted) < MAX_MESSAGES:
            self._unlisted[message] += 1

    def remark(self, message: str) -> None:
        self.clear_bar()
        click.echo(message, err=True)

    def progress(self, fraction: float) -> None:
        self._bar.update(max(0, int(fraction * STEPS) - self._bar.pos))

    def clear_bar(self) -> None:
        if not self._bar.hidden:
            click.echo("\r\033[K\033[?25h", nl=False, err=True)  # also shows the cursor, which the bar hides
