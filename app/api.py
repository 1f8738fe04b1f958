"""Lookups over HTTP. Any worker answers for any card, by asking the one that owns it."""

import re
from collections.abc import Callable, Mapping
from importlib.resources import files
from time import time_ns

import orjson
from aiohttp import ClientError, ClientTimeout, web
from yarl import URL

from agents.context import Context
from agents.score import ScoreJob
from fraud.decoding import times
from fraud.decoding.errors import Unreadable
from fraud.decoding.layouts import layout_of
from fraud.decoding.options import TRANSACTIONS, Options
from fraud.decoding.schemas import ColumnType
from fraud.lookups import NO_ID, Filter, Lookups
from fraud.packets import partition_of
from fraud.rows import MAX_CARD_BYTES, Change
from fraud.rules.showing import time_text
from tables.disk import DiskError
from tables.table import Table

MAX_LIMIT = 1000
MAX_BODY_BYTES = 64 * 1024
FORWARDED = "Cardwatch-Forwarded"
FORWARD_TIMEOUT = ClientTimeout(total=2)


class Api:
    def __init__(self, cards: Table[ScoreJob], context: Context, token: str | None) -> None:
        self._cards, self._context = cards, context
        self._forwarding_headers = {FORWARDED: "1"} | ({"Authorization": f"Bearer {token}"} if token else {})

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/cards/{card_id:[^/]+}", self._card),
            web.post("/score", self._score),
            web.get("/openapi.json", self._openapi),
        ]

    async def _card(self, request: web.Request) -> web.Response:
        card_id = request.match_info["card_id"].encode(errors="replace")
        try:
            if len(card_id) > MAX_CARD_BYTES:
                raise ValueError(f"a card id has at most {MAX_CARD_BYTES} bytes")
            wanted = _read_filter(request.query)
        except (ValueError, Unreadable) as error:
            return _error(400, str(error))
        return await self._answer(request, card_id, lambda lookups: lookups.card(card_id, wanted))

    async def _score(self, request: web.Request) -> web.Response:
        if len(body := await request.read()) > MAX_BODY_BYTES:
            return _error(413, f"the body has more than {MAX_BODY_BYTES} bytes")
        try:
            change = _read_proposal(body, self._context.options)
        except (ValueError, Unreadable) as error:
            return _error(400, str(error))
        return await self._answer(request, change.card, lambda lookups: lookups.propose(change))

    async def _openapi(self, request: web.Request) -> web.Response:
        return _json(files("app").joinpath("openapi.json").read_bytes())

    async def _answer(self, request: web.Request, card_id: bytes, ask: Callable[[Lookups], bytes]) -> web.Response:
        partition = partition_of(card_id, self._context.topics.partitions)
        shard = self._cards.shards.get(partition)
        if shard is None or not shard.active:
            return await self._forward(request, partition)
        if shard.owner is None or not shard.owner.has_caught_up:
            return _unavailable("the card's partition is being restored")
        try:
            return _json(ask(shard.owner.job.lookups()))
        except DiskError:
            return _unavailable("the card's partition cannot be read from disk")

    async def _forward(self, request: web.Request, partition: int) -> web.Response:
        owner = self._cards.owner_url(partition)
        if owner is None or FORWARDED in request.headers:
            return _unavailable("partitions are being assigned")
        try:
            async with self._cards.app.http_client.request(
                request.method,
                URL(owner.rstrip("/") + request.rel_url.raw_path_qs, encoded=True),
                data=await request.read() or None,
                headers=self._forwarding_headers,
                timeout=FORWARD_TIMEOUT,
                allow_redirects=False,
            ) as response:
                if response.status == 200:
                    return _json(await response.read())
                return _unavailable(f"the card's worker, {owner}, answered {response.status}")
        except (ClientError, TimeoutError):
            return _unavailable(f"the card's worker, {owner}, does not answer")


def _read_filter(query: Mapping[str, str]) -> Filter:
    values: dict[str, int] = {}
    bounds = {"min_score": (0, 100), "limit": (1, MAX_LIMIT)}
    for name, text in query.items():
        if name in ("since", "until"):
            # A zone's plus sign that was not escaped arrives as a space.
            values[f"{name}_us"] = times.microseconds(name, re.sub(r"(?<=T)(.*) ", r"\1+", text[:64]), 0)
        elif name not in bounds:
            raise ValueError("the parameters are since, until, min_score and limit")
        elif text.isdecimal() and len(text) < 10 and bounds[name][0] <= int(text) <= bounds[name][1]:
            values[name] = int(text)
        else:
            raise ValueError(f"{name} must be a whole number from {bounds[name][0]} to {bounds[name][1]}")
    return Filter(**values)


def _read_proposal(body: bytes, options: Options) -> Change:
    """Read a row of the transactions table, under its own column names or ours. The id and the time are optional."""
    row = orjson.loads(body)
    if not isinstance(row, dict):
        raise ValueError('the body must be a JSON object, such as {"card_id": "card-1", "amount": "12.50"}')
    ours = {theirs.lower(): name.rpartition(".")[2] for name, theirs in options.columns.items()}
    given = {ours.get(name.lower(), name.lower()): value for name, value in row.items() if value is not None}
    row = {"id": NO_ID, "txn_at": time_text(time_ns() // 1000)} | given
    types = tuple(ColumnType(name, is_text=True) for name in row)  # so an amount is never taken for base64
    layout = layout_of(TRANSACTIONS, Options(extras=options.extras), list(row), types)
    return layout.change(list(row.values()), 0, 0, 0)


def _json(body: bytes, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type="application/json")


def _error(status: int, reason: str) -> web.Response:
    return _json(orjson.dumps({"error": reason}), status)


def _unavailable(reason: str) -> web.Response:
    response = _error(503, reason)
    response.headers["Retry-After"] = "1"
    return response
