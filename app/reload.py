"""Picks up a changed rules file. It compares contents, so an edit, a rename and a symlink swap are all alike."""

import logging
from contextlib import suppress
from datetime import timedelta
from typing import Any

from click import ClickException
from mode import Service

from agents.context import Context
from app.rules_file import read_rules
from app.settings import Settings

log = logging.getLogger("cardwatch")

POLL_SECONDS = 0.5


class RulesWatcher(Service):
    def __init__(self, context: Context, settings: Settings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._context, self._settings = context, settings
        self.failures = 0
        self.is_failing = False

    @Service.task
    async def _watch(self) -> None:
        loaded = previous = b"?"
        while self._settings.rules and not self.should_stop:
            text = b""
            with suppress(OSError):  # `read_rules` names the cause
                text = self._settings.rules.read_bytes()
            # Only once it has stopped changing: half of a file may be a valid one, with rules missing.
            if text == previous and text != loaded:
                loaded = text
                self._reload()
            previous = text
            await self.sleep(POLL_SECONDS)

    def _reload(self) -> None:
        context, old = self._context, self._context.rules
        try:
            rules = read_rules(self._settings.rules)
            options = self._settings.decoding_options(rules)
        except ClickException as error:
            self.failures, self.is_failing = self.failures + 1, True
            log.error("Rules %s stay in force, as the new file is bad: %s", old.version, error.message)
            return
        self.is_failing = False
        if rules.version == old.version:
            return
        context.tally.hits.update(old.take_hits())
        if rules.retention_us < old.retention_us:  # so that a wrong file, soon put right, loses no history
            rules.retention_us = old.retention_us
            log.warning("These rules need less history than is held. It is kept until the worker restarts")
        context.rules, context.options = rules, options
        log.info("Rules %s are in force, in place of %s", rules.version, old.version)
        if rules.window_us > old.window_us:
            held, wanted = (timedelta(microseconds=int(each.window_us)) for each in (old, rules))
            log.warning("The longest window grew from %s to %s, and fills from now on", held, wanted)
        if added := sorted(set(rules.columns) - set(old.columns)):
            log.warning("The columns %s are kept from now on, and are NULL in earlier rows", ", ".join(added))
