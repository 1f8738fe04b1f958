"""The three source tables, their columns, and what a deployment may say about them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Self

TRANSACTIONS: Final = 0
BLACKLIST: Final = 1
PROFILES: Final = 2

# Each is indexed by source.
TABLES: Final = ("transactions", "card_blacklist", "account_profile")
COLUMNS: Final = (
    ("id", "card_id", "txn_at", "amount", "status", "merchant_country", "merchant_id"),
    ("card_id", "reason", "blocked_at"),
    ("card_id", "home_country", "avg_transaction", "max_transaction", "flagged", "risk_level"),
)
REQUIRED: Final = (("id", "card_id", "txn_at"), ("card_id",), ("card_id",))

STANDARD_EXTRAS: Final = ("currency", "channel", "merchant_category", "latitude", "longitude")
MAX_SCALE: Final = 1000  # PostgreSQL's own limit


@dataclass(frozen=True)
class Options:
    """`columns` maps cardwatch's name for a column, alone or as `table.column`, to the database's."""

    columns: Mapping[str, str] = field(default_factory=dict)
    amount_scale: int | None = None
    extras: tuple[str, ...] = ()

    @classmethod
    def parse(cls, columns: str = "", amount_scale: int | None = None, extras: Iterable[str] = ()) -> Self:
        if amount_scale is not None and not 0 <= amount_scale <= MAX_SCALE:
            raise ValueError(f"CARDWATCH_AMOUNT_SCALE must be from 0 to {MAX_SCALE}: the 2 of NUMERIC(12, 2)")
        extras = tuple(extras)
        plain = {name for names in COLUMNS for name in names} | {*STANDARD_EXTRAS, *extras}
        qualified = {f"{table}.{name}" for table, names in zip(TABLES, COLUMNS, strict=True) for name in names}
        mapping: dict[str, str] = {}
        for pair in filter(str.strip, columns.split(",")):
            ours, _, theirs = (part.strip() for part in pair.partition("="))
            if not theirs:
                raise ValueError(f"CARDWATCH_COLUMNS: {pair.strip()!r} is not a pair such as card_id=account_id")
            if ours not in plain | qualified:
                raise ValueError(
                    f"CARDWATCH_COLUMNS: {ours!r} is not a column that cardwatch reads. "
                    f"Left of the = goes one of {', '.join(sorted(plain))}; right of it, your column"
                )
            if ours in mapping:
                raise ValueError(f"CARDWATCH_COLUMNS: {ours} is mapped twice")
            mapping[ours] = theirs
        return cls(mapping, amount_scale, extras)

    def extra_columns(self) -> list[str]:
        return list(dict.fromkeys([*STANDARD_EXTRAS, *self.extras]))

    def spellings(self, source: int, column: str) -> list[str]:
        """Return what the database may call a column, the likeliest first."""
        exact = self.columns.get(f"{TABLES[source]}.{column}")
        mapped = exact or self.columns.get(column, column)
        if not exact and column == "card_id" and source != TRANSACTIONS:
            return [mapped, "card_id", "account_id"]
        return [mapped]

    def find(self, source: int, column: str, names: Sequence[str]) -> int:
        """Return where a column is among a row's names, in any letter case, or -1."""
        folded = [_folded(name) for name in names]
        for spelling in self.spellings(source, column):
            if spelling in names:
                return names.index(spelling)
            if _folded(spelling) in folded:
                return folded.index(_folded(spelling))
        return -1

    def recognise(self, names: Sequence[str]) -> int | None:
        """Tell a table by its columns, for input that has no topic."""
        found = [
            {column for column in columns if self.find(source, column, names) >= 0}
            for source, columns in enumerate(COLUMNS)
        ]
        if found[TRANSACTIONS] & {"txn_at", "amount"}:
            return TRANSACTIONS
        if "card_id" in found[PROFILES] and len(found[PROFILES]) > len(found[BLACKLIST]):
            return PROFILES
        if "card_id" in found[BLACKLIST] and len(found[BLACKLIST]) > 1:
            return BLACKLIST
        return None


def _folded(name: str) -> str:
    return name.lower().replace(" ", "_")
