"""A node together with what is known of it before it runs, and the table of built-in columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from fraud import rows
from fraud.decoding.columns import NORMALISERS
from fraud.rules import columns, nodes
from fraud.rules.showing import BOOLEAN, MONEY, NUMBER, TEXT

NOTHING = "None"  # the kind of the literal, which fits any other
NUMERIC = (NUMBER, MONEY)


@dataclass(frozen=True)
class Term:
    node: nodes.Node
    kind: str
    size: int = 1  # nodes, with each definition counted wherever it is used
    depth: int = 1
    per_row: bool = True  # it depends on one row alone, so a feature may work it out for each row of a window
    reach_us: int = 0  # how far before its row it looks
    least: float = -math.inf
    most: float = math.inf
    counts_within_us: int = 0  # set if it is at most the number of rows in a window this long
    column: str = ""  # the source column whose spelling a literal must be given
    demand: "Demand | None" = None


@dataclass(frozen=True)
class Demand:
    """What a comparison with a number asks of a term, to be true. The bounds are millionths, and included."""

    about: str
    least: float
    most: float


def derived(node: nodes.Node, kind: str, *parts: Term) -> Term:
    return Term(
        node,
        kind,
        size=1 + sum(part.size for part in parts),
        depth=1 + max(part.depth for part in parts),
        per_row=all(part.per_row for part in parts),
        reach_us=max(part.reach_us for part in parts),
    )


def folded(operator: type[nodes.Binary], kind: str, terms: list[Term]) -> Term:
    """Join from the right, so that a first term that settles the matter costs one step."""
    result = terms[-1]
    for term in reversed(terms[:-1]):
        result = derived(operator(term.node, result.node), kind, term, result)
    return result


def spelled(column: str, literal: str) -> str | None:
    """Return a literal as rows hold it in that column: `usa` is `US`."""
    return NORMALISERS.get(column, str)(literal)


def text_column(name: str) -> Term:
    return Term(columns.ExtraText(name), TEXT, column=name)


DECLARABLE: dict[str, Callable[[str], Term]] = {
    TEXT: text_column,
    NUMBER: lambda name: Term(columns.ExtraNumber(name), NUMBER),
    BOOLEAN: lambda name: Term(columns.ExtraBoolean(name), BOOLEAN),
}

# Further columns that every row carries, declared or not.
ALWAYS_KEPT = {"currency": TEXT, "channel": TEXT, "merchant_category": TEXT, "latitude": NUMBER, "longitude": NUMBER}

BUILT_IN = {
    "original_amount": Term(columns.Amount(), MONEY),
    "status": Term(columns.RowText(rows.STATUS), TEXT, column="status"),
    "merchant_id": Term(columns.RowText(rows.MERCHANT), TEXT),
    "merchant_country": Term(columns.RowText(rows.COUNTRY), TEXT, column="merchant_country"),
    "hour_utc": Term(columns.HourUtc(), NUMBER, least=0, most=23),
    **{name: DECLARABLE[kind](name) for name, kind in ALWAYS_KEPT.items()},
    "is_blacklisted": Term(columns.IsBlacklisted(), BOOLEAN, per_row=False),
    "blacklist_reason": Term(columns.BlacklistReason(), TEXT, per_row=False),
    "late": Term(columns.IsLate(), BOOLEAN, per_row=False),
    "profile.avg_transaction": Term(columns.ProfileAmount(rows.AMOUNT), MONEY, per_row=False),
    "profile.max_transaction": Term(columns.ProfileAmount(rows.MAX_AMOUNT), MONEY, per_row=False),
    "profile.home_country": Term(columns.ProfileText(rows.HOME_COUNTRY), TEXT, per_row=False, column="home_country"),
    "profile.risk_level": Term(columns.ProfileText(rows.RISK_LEVEL), TEXT, per_row=False, column="risk_level"),
    "profile.flagged": Term(columns.ProfileFlagged(), BOOLEAN, per_row=False),
}
