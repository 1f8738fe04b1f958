"""The names that a rules file may use: columns, features and definitions, the last two compiled when first used."""

import keyword
import re
from collections.abc import Callable

from fraud.rules import features
from fraud.rules.document import BadRules, Entry, quoted, suggest
from fraud.rules.expressions import MAX_DEPTH, Expression
from fraud.rules.ruleset import VERDICT_KEYS
from fraud.rules.terms import Term

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
FOREIGN_WORDS = {"true": "True", "false": "False", "null": "None", "none": "None"}


def check_name(entry: Entry) -> None:
    if not NAME.fullmatch(entry.key) or keyword.iskeyword(entry.key):
        advice = "use up to 64 letters, digits and underscores, not starting with a digit, and no Python keyword"
        raise entry.mistake(f"{quoted(entry.key)} cannot be a name", advice)


class Names:
    def __init__(self, columns: dict[str, Term]) -> None:
        self.terms = dict(columns)
        self.pending: dict[str, Callable[[], Term]] = {}
        self.compiling: list[str] = []
        self.broken: set[str] = set()

    def add_column(self, entry: Entry, build: Callable[[], Term]) -> None:
        check_name(entry)
        if entry.key in self.terms or entry.key in self.pending or entry.key in VERDICT_KEYS:
            raise entry.mistake(f"the name {entry.key} is taken", "choose another")
        self.pending[entry.key] = build

    def add_feature(self, entry: Entry) -> None:
        self.add_column(entry, lambda: features.build(entry, self.resolve))

    def add_definition(self, entry: Entry) -> None:
        self.add_column(entry, lambda: Expression(entry, self.resolve).compile())

    def resolve(self, name: str, user: Entry) -> Term:
        if name in self.terms:
            return self.terms[name]
        if name in self.broken:
            raise BadRules([])  # its own mistake has been noted
        if name not in self.pending:
            raise user.mistake(f"unknown name {quoted(name)}", self._advice(name))
        if name in self.compiling:
            circle = " -> ".join([*self.compiling[self.compiling.index(name) :], name])
            raise user.mistake(f"{name} depends on itself ({circle})", "break the circle")
        if len(self.compiling) >= MAX_DEPTH:
            raise user.mistake(f"definitions are nested more than {MAX_DEPTH} deep", "flatten them")
        self.compiling.append(name)
        try:
            self.terms[name] = self.pending[name]()
        except BadRules as error:
            self.broken.add(name)
            user.findings.note(error)
            raise
        finally:
            self.compiling.pop()
        return self.terms[name]

    def _advice(self, name: str) -> str:
        if name.lower() in FOREIGN_WORDS:
            return f"did you mean {FOREIGN_WORDS[name.lower()]}?"
        advice = suggest(name, sorted({*self.terms, *self.pending}))
        return advice if advice.endswith("?") else "put text in quotes, or add the name under features: or columns:"
