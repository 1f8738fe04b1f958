"""Reads a rules file into a `RuleSet`, or says everything that is wrong with it. docs/rules.md is the reference."""

import re
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from string import Formatter
from typing import TypeVar

from fraud.rules import columns, document, nodes
from fraud.rules.document import BOOLEANS, UNITS_US, BadRules, Entry, quoted
from fraud.rules.expressions import Expression
from fraud.rules.merchants import KnownMerchant
from fraud.rules.names import Names, check_name
from fraud.rules.ruleset import MAX_SCORE, SEVERITIES, Rule, RuleSet
from fraud.rules.showing import BOOLEAN, FIELDS, MAX_DETAILS_CHARACTERS, MONEY, Field, SetField
from fraud.rules.terms import ALWAYS_KEPT, BUILT_IN, DECLARABLE, Term, spelled

__all__ = ["PACKAGED", "BadRules", "packaged", "parse"]

PACKAGED = ("default", "classic")
SETTINGS = ("alert_at", "open_for", "declined_statuses", "remember_merchants_for", "currencies")
SECTIONS = {"columns": 32, "features": 64, "define": 100, "rules": 100}  # the ceilings keep a verdict small
MAX_SETS = 10
RULE_KEYS = ("when", "points", "details", "severity", "shadow")

T = TypeVar("T")


def packaged(name: str = "default") -> bytes:
    """Return the text of a rules file that ships with cardwatch."""
    return files("fraud.rules").joinpath(f"{name}.yaml").read_bytes()


def parse(text: str | bytes) -> RuleSet:
    root, version = document.read(text)
    return _Loader(root).load(version)


def _converted(entry: Entry) -> columns.ConvertedAmount:
    keys = entry.mapping(("base", "rates"))
    base = entry.require(keys, "base", "USD").text().upper()
    rates: dict[str, float] = {}
    for currency, rate in (keys["rates"].mapping() if "rates" in keys else {}).items():
        with entry.findings.noting():
            if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?([eE]-[0-9]{1,2})?", rate.text()) or not float(rate.text()):
                advice = f"give what one {currency} is worth in {base}, such as 1.08"
                raise rate.mistake(f"{quoted(rate.text())} is not a rate", advice)
            if currency.upper() == base and float(rate.text()) != 1:
                raise rate.mistake(f"{base} is the base currency", f"remove it, and give every rate in {base}")
            rates[currency.upper()] = float(rate.text())
    return columns.ConvertedAmount(base, rates)


class _Loader:
    def __init__(self, root: Entry) -> None:
        self.root = root
        self.findings = root.findings
        self.keys = root.mapping((*SETTINGS, *SECTIONS))
        self.converted = self._get(self.keys, "currencies", _converted, None)
        self.names = Names(self._columns())
        self.reach_us = 0

    def load(self, version: str) -> RuleSet:
        alert_at = self._get(self.keys, "alert_at", lambda entry: entry.integer(1, MAX_SCORE), 70)
        open_for_us = self._get(self.keys, "open_for", Entry.duration_us, 24 * UNITS_US["h"])
        declared = self._each("columns", self._declare)
        features = self._each("features", self._adding(self.names.add_feature))
        for entry in self._each("define", self._adding(self.names.add_definition)):
            with self.findings.noting():
                self.names.resolve(entry.key, entry)
        fields = []
        for entry in [*declared, *features]:
            with self.findings.noting():
                fields.append(self._field(entry.key, entry))
        if sum(isinstance(field, SetField) for field in fields) > MAX_SETS:
            self.findings.note(self.root.mistake(f"there are over {MAX_SETS} set features", "count with `distinct`"))
        rules = self._each("rules", self._rule)
        if not rules and not self.findings.mistakes:
            raise self.root.mistake("the file has no rules", "add a `rules:` section; `cardwatch rules show` has one")
        if self.findings.mistakes:
            raise BadRules(self.findings.mistakes)
        most = sum(max(rule.points, 0) for rule in rules if not rule.shadow)
        if most < alert_at:
            problem = f"nothing can alert: the rules give {most} points at most, and alert_at is {alert_at}"
            self.keys.get("alert_at", self.keys["rules"]).warn(problem, "lower alert_at, or give more points")
        return RuleSet(
            version=version,
            alert_at=alert_at,
            open_for_us=open_for_us,
            window_us=self.reach_us,
            columns=tuple(entry.key for entry in declared if entry.key not in ALWAYS_KEPT),
            fields=fields,
            rules=rules,
            converted=self.converted,
            warnings=[str(warning) for warning in sorted(self.findings.warnings)],
        )

    def _get(self, keys: dict[str, Entry], key: str, read: Callable[[Entry], T], default: T) -> T:
        """Read an optional key. After a mistake the default stands in, so that checking goes on."""
        with self.findings.noting():
            if key in keys:
                return read(keys[key])
        return default

    def _each(self, section: str, read: Callable[[Entry], T]) -> list[T]:
        entries: dict[str, Entry] = self._get(self.keys, section, partial(Entry.mapping, most=SECTIONS[section]), {})
        results = []
        for entry in entries.values():
            with self.findings.noting():
                results.append(read(entry))
        return results

    def _adding(self, add: Callable[[Entry], None]) -> Callable[[Entry], Entry]:
        def read(entry: Entry) -> Entry:
            add(entry)
            return entry

        return read

    def _columns(self) -> dict[str, Term]:
        """Return the built-in columns, some of which depend on the file's settings."""
        statuses = self._get(self.keys, "declined_statuses", lambda e: [s.text() for s in e.items(100)], ["declined"])
        memory_us = self._get(self.keys, "remember_merchants_for", Entry.duration_us, 35 * UNITS_US["d"])
        declined = columns.Declined([(spelled("status", status) or "").encode() for status in statuses])
        unknown = columns.UnknownCurrency(self.converted) if self.converted else nodes.Constant(nodes.FALSE)
        return BUILT_IN | {
            "amount": Term(self.converted or columns.Amount(), MONEY),
            "unknown_currency": Term(unknown, BOOLEAN),
            "declined": Term(declined, BOOLEAN),
            "known_merchant": Term(KnownMerchant(declined, memory_us), BOOLEAN, reach_us=memory_us),
        }

    def _declare(self, entry: Entry) -> Entry:
        if entry.key in ALWAYS_KEPT:
            del self.names.terms[entry.key]
        self.names.add_column(entry, lambda: entry.choice(DECLARABLE)(entry.key))
        return entry

    def _used(self, term: Term) -> Term:
        self.reach_us = max(self.reach_us, term.reach_us)
        return term

    def _field(self, name: str, user: Entry) -> Field:
        term = self._used(self.names.resolve(name, user))
        return FIELDS.get(term.kind, Field)(name, term.node)

    def _rule(self, entry: Entry) -> Rule:
        keys = entry.mapping(RULE_KEYS)
        for key, example in ("when", "amount > 500"), ("points", "40"):
            with self.findings.noting():
                entry.require(keys, key, example)
        with self.findings.noting():
            check_name(entry)
        return Rule(
            entry.key,
            self._get(keys, "when", self._condition, nodes.Node()),
            self._get(keys, "points", lambda points: points.integer(-MAX_SCORE, MAX_SCORE), 0),
            self._get(keys, "details", self._template, [entry.key.replace("_", " ")]),
            self._get(keys, "severity", lambda level: level.choice({name: name for _, name in SEVERITIES}), None),
            self._get(keys, "shadow", lambda shadow: shadow.choice(BOOLEANS), False),
        )

    def _condition(self, entry: Entry) -> nodes.Node:
        return self._used(Expression(entry, self.names.resolve).compile(BOOLEAN)).node

    def _template(self, entry: Entry) -> list[str | Field]:
        text = entry.text()
        if len(text) > MAX_DETAILS_CHARACTERS:
            raise entry.mistake("details is too long", f"keep it to {MAX_DETAILS_CHARACTERS} characters")
        try:
            pieces = list(Formatter().parse(text))
        except ValueError:
            raise entry.mistake("details has an unmatched brace", "write {name}, or {{ for a brace itself") from None
        template: list[str | Field] = []
        for literal, name, spec, conversion in pieces:
            if spec or conversion:
                raise entry.mistake("details takes no format", f"write just {{{name}}}")
            template += [literal] if name is None else [literal, self._field(name.strip(), entry)]
        return template
