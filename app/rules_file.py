"""Reads a rules file from disk."""

from pathlib import Path

import click

from fraud.rules.document import MAX_FILE_BYTES
from fraud.rules.loading import PACKAGED, BadRules, packaged, parse
from fraud.rules.ruleset import RuleSet


class BadRulesFile(click.ClickException):
    """A rules file that cannot be read or used. The message names it."""


def read_rules(path: Path | None) -> RuleSet:
    """Return the rules in a file, or the default ones. `default` and `classic` name the packaged files."""
    if path is None:
        return parse(packaged())
    if str(path) in PACKAGED and not path.exists():
        return parse(packaged(str(path)))
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise BadRulesFile(f"{path}: cannot read the rules: {error.strerror}") from None
    except BadRules as error:
        raise BadRulesFile("\n".join(f"{path}: {mistake}" for mistake in error.mistakes)) from None
