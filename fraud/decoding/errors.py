"""Why a record is refused. A reason is a metric label; a message names the field and the fix, never a value."""

from typing import Literal, get_args

from fraud.rows import Change

Reason = Literal[
    "not_json",
    "binary_format",
    "unknown_shape",
    "missing_column",
    "bad_id",
    "bad_amount",
    "unknown_scale",
    "bad_time",
    "bad_value",
    "too_large",
    "unexpected",
]
REASONS: tuple[Reason, ...] = get_args(Reason)


class Unreadable(Exception):
    """A record that becomes a dead letter. `changes` must be applied all the same: they remove what it replaced."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.changes: list[Change] = []
