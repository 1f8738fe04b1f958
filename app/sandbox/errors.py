"""The sandbox's one kind of failure."""

import click


class SandboxError(click.ClickException):
    """A part is missing, did not start or died. The message says which, and why."""
