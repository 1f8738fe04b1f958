"""The rows that the simulator makes. Each has its table's columns, and `at`, the time it is committed."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import ClassVar

Cell = str | int | float | Decimal | datetime | None


@dataclass(frozen=True, slots=True)
class Transaction:
    """Has no id: the target gives it one. `attack` is the label, and never reaches the table."""

    table: ClassVar = "transactions"
    columns: ClassVar = (
        *("card_id", "merchant_id", "merchant_country", "amount", "status", "txn_at"),
        *("currency", "channel", "merchant_category", "latitude", "longitude"),
    )

    card_id: str
    merchant_id: str
    merchant_country: str
    amount: Decimal
    status: str
    txn_at: datetime
    currency: str
    channel: str
    merchant_category: str
    latitude: float | None
    longitude: float | None
    attack: str | None = None

    @property
    def at(self) -> datetime:
        return self.txn_at


@dataclass(frozen=True, slots=True)
class Listing:
    table: ClassVar = "card_blacklist"
    columns: ClassVar = ("card_id", "reason", "blocked_at")

    card_id: str
    reason: str
    blocked_at: datetime

    @property
    def at(self) -> datetime:
        return self.blocked_at


@dataclass(frozen=True, slots=True)
class Profile:
    table: ClassVar = "account_profile"
    columns: ClassVar = ("card_id", "home_country", "avg_transaction", "max_transaction", "flagged", "risk_level")

    card_id: str
    home_country: str
    avg_transaction: Decimal
    max_transaction: Decimal
    flagged: bool
    risk_level: str
    at: datetime


Row = Transaction | Listing | Profile


def cells(row: Row) -> dict[str, Cell]:
    return {column: getattr(row, column) for column in row.columns}


def money(amount: float) -> Decimal:
    return Decimal(f"{amount:.2f}")
