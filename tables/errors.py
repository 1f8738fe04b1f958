"""What ends a worker, as opposed to what it retries."""

import logging
import os
import traceback
from typing import NoReturn

from fraud.packets import UnknownFormat

log = logging.getLogger("cardwatch")

REBUILD = "rebuild the state: start with a new CARDWATCH_APP_ID, and have Debezium take a new snapshot"


class Refusal(Exception):
    """Going on would lose or miscount data, and trying again will not help. The message says what to do."""


def exit_on(error: BaseException) -> NoReturn:
    """Exit at once, with no checkpoint. Faust's own shutdown after a crash can hang, and commits offsets."""
    if isinstance(error, Refusal | UnknownFormat):
        log.critical("%s", error)
    else:
        # Without the exception's message, which may quote a record.
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.critical("Stopping on an internal error: %s\n%s", type(error).__name__, frames)
    logging.shutdown()
    os._exit(1)
