"""What the desk reads and answers. Each shape is parsed once, here, and the OpenAPI description is drawn from it."""

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError, model_validator

from app.desk.masking import mask_card, mask_text

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
RiskLevel = Literal["low", "medium", "high", "critical"]

MAX_NOTE_CHARACTERS = 2000
MAX_NAME_CHARACTERS = 255  # A card id and a transaction id must fit in one index entry.


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("PostgreSQL cannot store the NUL character")
    return text


def _to_utc(time: datetime) -> datetime:
    try:
        return time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS), AfterValidator(_refuse_nul)]
Note = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS), AfterValidator(_refuse_nul)]
MaskedCard = Annotated[str, AfterValidator(mask_card), Field(description="Masked if it looks like a card number.")]
Time = Annotated[AwareDatetime, AfterValidator(_to_utc)]


def explain(error: ValidationError) -> str:
    """Name the field and the problem but never the value, which may be a card number."""
    first = error.errors()[0]
    return mask_text(f"{'.'.join(map(str, first['loc'][:3])) or 'JSON'}: {first['msg']}")


class AlertKey(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    card_id: Name
    txn_id: Name


class RuleHit(BaseModel):
    name: Name
    points: int = 0
    details: str | None = None
    severity: str | None = None


class Verdict(BaseModel):
    """A scored transaction. The further properties are the features of the rule set."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    txn_id: int | str
    card_id: str
    txn_at: Time
    merchant_id: str | None = None
    merchant_country: str | None = None
    amount: Decimal | None = None
    currency: str | None = None
    base_amount: Decimal | None = None
    status: str | None = None
    fraud_score: Annotated[int, Field(ge=0, le=100)] | None = None
    severity: Severity | None = None
    is_blacklisted: bool | None = False
    blacklist_reason: str | None = None
    late: bool | None = False
    rules: list[RuleHit] = []
    shadow_rules: list[RuleHit] = []
    rules_version: str | None = None

    @property
    def spend(self) -> Decimal | None:
        """The amount that compares with the profile and with other transactions, whatever their currencies."""
        return self.amount if self.base_amount is None else self.base_amount

    @model_validator(mode="before")
    @classmethod
    def mask(cls, fields: Any) -> Any:
        """A rule's details, a feature or a blacklist reason may repeat the card's id."""
        card_id = str(fields.get("card_id", "")) if isinstance(fields, dict) else ""
        if mask_card(card_id) == card_id:
            return fields
        return _replace(fields, card_id, mask_card(card_id)) | {"card_id": mask_card(card_id)}


def _replace(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {name: _replace(item, old, new) for name, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value


class AlertVerdict(Verdict):
    """The newest value of an alert. The further properties are the features of the rule set."""

    fraud_score: Annotated[int, Field(ge=0, le=100)]
    severity: Severity


class Alert(BaseModel):
    verdict: AlertVerdict
    received_at: Time
    withdrawn_at: Time | None


class Case(BaseModel):
    """One card's alerts. Score, severity and rules sum up those that stand, or all of them if none does."""

    id: int
    card_id: MaskedCard
    status: Literal["open", "fraud", "genuine"]
    opened_at: Time
    score: int
    severity: Severity
    rules: list[str]
    alert_count: int
    withdrawn_count: int
    is_blocked: bool
    resolved_at: Time | None
    resolved_by: str | None


class Block(BaseModel):
    blocked_at: Time
    blocked_by: str
    automatic: bool


class AuditEntry(BaseModel):
    at: Time
    actor: str
    action: str
    note: str
    outcome: Literal["done", "failed", "unconfirmed"]


class CaseFile(BaseModel):
    case: Case
    block: Block | None
    alerts: list[Alert] = Field(description="Newest first, 100 a page.")
    audit: list[AuditEntry] = Field(description="Newest first.")
    other_cases: list[Case] = Field(description="The card's ten newest other cases.")


class QueuePage(BaseModel):
    cases: list[Case]
    next_before: int | None = Field(description="Pass as `before` for the next page; null on the last.")


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @classmethod
    def from_form(cls, form: Any) -> Self:
        """Read a query or a form, where an empty field means one that was left out."""
        return cls.model_validate({name: value for name, value in form.items() if value != ""})


class QueueFilter(Input):
    day: date | None = Field(None, description="The day, in UTC, on which the case was opened.")
    severity: Severity | None = None
    rule: Name | None = None
    unresolved: bool = False
    before: int | None = Field(None, ge=1, lt=2**63, description="Start after the case with this id.")
    limit: int = Field(50, ge=1, le=200)


class AlertPage(Input):
    page: int = Field(1, ge=1, le=100_000, description="Which hundred of the case's alerts to return.")


class CardSearch(Input):
    card_id: Name


class Remark(Input):
    note: Note = ""


class Resolution(Remark):
    resolution: Literal["fraud", "genuine"]
    alert_count: int | None = Field(None, description="If given, `genuine` is refused when more alerts have come.")


class Flag(Remark):
    flagged: bool = True
    risk_level: RiskLevel
