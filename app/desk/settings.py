"""The desk's own settings. docs/desk.md describes each."""

from base64 import b64decode
from dataclasses import dataclass, field

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from yarl import URL

from app.settings import PREFIX, BadSetting, FromEnvironment

# Sign-in attempts are not throttled, so a secret must be too long to guess.
MIN_SECRET_CHARACTERS = 16
# These stand in the audit trail for callers that are not people.
RESERVED_NAMES = ("api", "local", "cardwatch")


@dataclass(frozen=True)
class DeskSettings(FromEnvironment):
    database_url: str = field(default="", repr=False)
    payments_database_url: str = field(default="", repr=False)
    worker_url: str = "http://127.0.0.1:6066"
    auto_block_score: int | None = None
    webhook_url: str = field(default="", repr=False)
    webhook_secret: str = field(default="", repr=False)
    desk_analysts: str = field(default="", repr=False)
    desk_token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.database_url:
            raise _bad("database_url", "must name the PostgreSQL database that keeps the cases")
        for name in "database_url", "payments_database_url":
            try:
                conninfo_to_dict(getattr(self, name))
            except ProgrammingError:  # Its message may quote the password.
                raise _bad(name, "must look like postgresql://user:password@host:5432/database") from None
        for name in "worker_url", "webhook_url":
            if getattr(self, name) and not _is_http(getattr(self, name)):
                raise _bad(name, "must be an http:// or https:// address")
        if self.auto_block_score is not None and not 1 <= self.auto_block_score <= 100:
            raise _bad("auto_block_score", "must be from 1 to 100")
        if self.desk_token and len(self.desk_token) < MIN_SECRET_CHARACTERS:
            raise _bad("desk_token", f"must have at least {MIN_SECRET_CHARACTERS} characters")
        if self.webhook_url and not self.webhook_keys():
            raise _bad("webhook_secret", f"must be set with {PREFIX}WEBHOOK_URL")
        self.passwords()

    def passwords(self) -> dict[str, str]:
        passwords = {}
        for entry in self.desk_analysts.split():
            name, _, password = entry.partition(":")
            if not name or len(password) < MIN_SECRET_CHARACTERS:
                raise _bad("desk_analysts", f"must list name:password, with {MIN_SECRET_CHARACTERS} characters or more")
            if name in passwords or name in RESERVED_NAMES:
                raise _bad("desk_analysts", f"has the name {name!r}, which is taken")
            passwords[name] = password
        return passwords

    def webhook_keys(self) -> list[bytes]:
        try:
            keys = [b64decode(secret.removeprefix("whsec_"), validate=True) for secret in self.webhook_secret.split()]
        except ValueError:
            keys = [b""]
        if not all(24 <= len(key) <= 64 for key in keys):
            raise _bad("webhook_secret", "must be whsec_ followed by 24 to 64 random bytes in base64")
        return keys


def _is_http(address: str) -> bool:
    try:
        url = URL(address)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.host)


def _bad(name: str, problem: str) -> BadSetting:
    return BadSetting(f"{PREFIX}{name.upper()} {problem}")
