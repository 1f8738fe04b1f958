"""Asks a worker what it knows of a card. The desk works without the answer."""

from datetime import datetime
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import aiohttp
from pydantic import BaseModel, ValidationError
from yarl import URL

from app.desk.models import Verdict

TIMEOUT_SECONDS = 2
MAX_TRANSACTIONS = 60


class WorkerUnavailable(Exception):
    """The message is for the analyst, and never quotes the URL, which holds the card's id."""


class Profile(BaseModel):
    home_country: str | None = None
    avg_transaction: Decimal | None = None
    max_transaction: Decimal | None = None
    flagged: bool | None = None
    risk_level: str | None = None


class Card(BaseModel):
    is_blacklisted: bool
    profile: Profile | None
    features: dict[str, Any]
    transactions: list[Verdict]


async def look_up(
    session: aiohttp.ClientSession, worker_url: str, token: str | None, card_id: str, until: datetime | None
) -> Card:
    url = URL(f"{str(URL(worker_url)).rstrip('/')}/cards/{quote(card_id, safe='')}", encoded=True)
    query = {"limit": str(MAX_TRANSACTIONS)} | ({"until": until.isoformat()} if until else {})
    try:
        async with session.get(
            url.with_query(query),
            headers={"Authorization": f"Bearer {token}"} if token else {},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
        ) as response:
            if response.status == 200:
                return Card.model_validate_json(await response.read())
            if response.status == 503:
                raise WorkerUnavailable("The worker is restoring or rebalancing")
            if response.status in (401, 403):
                raise WorkerUnavailable("The worker refused the desk (check CARDWATCH_API_TOKEN)")
            raise WorkerUnavailable(f"The worker answered HTTP {response.status}")
    except (aiohttp.ClientError, TimeoutError):
        raise WorkerUnavailable("The worker did not answer") from None
    except ValidationError:
        raise WorkerUnavailable("The worker's answer was unreadable (check CARDWATCH_WORKER_URL)") from None
