"""Builds a feature from its entry in the rules file. The aggregates are the table below."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from fraud.rules import aggregates, nodes, previous
from fraud.rules.document import BOOLEANS, Entry
from fraud.rules.expressions import Expression
from fraud.rules.showing import BOOLEAN, NUMBER, SET, TEXT
from fraud.rules.terms import NUMERIC, Term
from fraud.rules.windows import Selection, Window

KEYS = ("agg", "window", "of", "where", "same", "exclude_current")
MAX_SAME = 4
ANY = (TEXT, BOOLEAN, *NUMERIC)
ALWAYS = Term(nodes.Constant(nodes.TRUE), BOOLEAN)
COUNTRIES = 250
HALF_THE_EARTH_KM = 20_016


@dataclass(frozen=True)
class Agg:
    running: type[aggregates.Aggregate] | None  # None for a feature of the previous transaction
    takes: tuple[str, ...]  # the kinds that `of` may be
    gives: str | None = None  # None for the kind of `of`
    implied: Term | None = None  # what stands for `of` when there is none


AGGS = {
    "count": Agg(aggregates.Count, ANY, NUMBER, ALWAYS),
    "sum": Agg(aggregates.Sum, NUMERIC),
    "avg": Agg(aggregates.Average, NUMERIC),
    "median": Agg(aggregates.Median, NUMERIC),
    "min": Agg(aggregates.Minimum, NUMERIC),
    "max": Agg(aggregates.Maximum, NUMERIC),
    "distinct": Agg(aggregates.Distinct, ANY, NUMBER),
    "set": Agg(aggregates.Members, (TEXT,), SET),
    "previous": Agg(None, ANY),
    "seconds_since": Agg(None, (), implied=Term(previous.SecondsSince(), NUMBER, least=0)),
    "distance_km": Agg(None, (), implied=Term(previous.Distance(), NUMBER, least=0, most=HALF_THE_EARTH_KM)),
    "speed_kmh": Agg(None, (), implied=Term(previous.Speed(), NUMBER, least=0)),
}


def build(entry: Entry, resolve: Callable[[str, Entry], Term]) -> Term:
    """Return the feature. A part with a mistake is noted and left out, so that the other parts are checked too."""
    keys = entry.mapping(KEYS)

    def per_row(part: Entry, *kinds: str) -> Term:
        term = Expression(part, resolve).compile(*kinds)
        if not term.per_row:
            advice = "use only a transaction's own columns here, and `same` to match the current transaction"
            raise part.mistake(f"{part.key} uses a feature, the profile, the blacklist or `late`", advice)
        return term

    window_us, where, same, exclude_current = 1, ALWAYS, [], False
    with entry.findings.noting():
        window_us = entry.require(keys, "window", "5m").duration_us()
    with entry.findings.noting():
        where = per_row(keys["where"], BOOLEAN) if "where" in keys else ALWAYS
    with entry.findings.noting():
        same = [per_row(item, *ANY) for item in keys["same"].items(MAX_SAME)] if "same" in keys else []
    with entry.findings.noting():
        exclude_current = "exclude_current" in keys and keys["exclude_current"].choice(BOOLEANS)
    agg = entry.require(keys, "agg", "count").choice(AGGS)
    if "of" in keys and not agg.takes:
        raise keys["of"].mistake(f"{keys['agg'].text()} takes no `of`", "remove it")
    of = agg.implied if agg.implied and "of" not in keys else per_row(entry.require(keys, "of", "amount"), *agg.takes)

    selection = Selection(window_us, where.node, [column.node for column in same])
    feature = Term(
        _node(agg, selection, of.node, exclude_current),
        agg.gives or of.kind,
        per_row=False,
        reach_us=window_us + max(part.reach_us for part in (of, where, *same)),
        column=of.column,
    )
    if agg.gives == NUMBER:
        countries = agg is AGGS["distinct"] and of.column == "merchant_country"
        return replace(feature, least=0, most=COUNTRIES if countries else math.inf, counts_within_us=window_us)
    if agg is AGGS["seconds_since"]:
        return replace(feature, least=0, most=window_us / nodes.ONE)
    return feature if agg is AGGS["sum"] else replace(feature, least=of.least, most=of.most)


def _node(agg: Agg, selection: Selection, of: nodes.Node, exclude_current: bool) -> nodes.Node:
    if agg.running is not None:
        return Window(selection, agg.running(of), exclude_current)
    finder = previous.Finder(selection)
    return previous.PreviousText(finder, of) if isinstance(of, nodes.Text) else previous.Previous(finder, of)
