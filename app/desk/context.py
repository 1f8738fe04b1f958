"""What the desk's HTTP handlers share: its parts, and the statuses of its refusals."""

from dataclasses import dataclass

import aiohttp
import psycopg
from aiohttp import web
from pydantic import ValidationError

from app.access import CALLER
from app.desk.actions import Action, Conflict, Payments, PaymentsUnavailable
from app.desk.cases import NoSuchCase
from app.desk.consumer import AlertReader
from app.desk.database import Pool, describe
from app.desk.models import Remark, explain
from app.desk.settings import DeskSettings
from app.settings import Settings
from fraud.decoding.options import Options

CASE = "/cases/{id:[0-9]{1,18}}"


@dataclass(frozen=True)
class Desk:
    settings: Settings
    desk_settings: DeskSettings
    pool: Pool
    session: aiohttp.ClientSession
    reader: AlertReader


DESK = web.AppKey("desk", Desk)

REFUSALS = (ValidationError, NoSuchCase, Conflict, PaymentsUnavailable, psycopg.Error, web.HTTPClientError)


def read_case_id(request: web.Request) -> int:
    return int(request.match_info["id"])


async def perform(request: web.Request, action: Action, form: Remark) -> None:
    desk = request.app[DESK]
    url = desk.desk_settings.payments_database_url or desk.desk_settings.database_url
    # The mapping may also name columns that a rules file declares, which the desk has no use for.
    mapped = [pair.partition("=")[0].strip() for pair in desk.settings.columns.split(",")]
    payments = Payments(url, Options.parse(desk.settings.columns, extras=mapped))
    await action.perform(desk.pool, payments, read_case_id(request), request[CALLER], form)


def explain_refusal(error: Exception) -> tuple[int, str]:
    """Return the status and the message for one of REFUSALS."""
    if isinstance(error, ValidationError):
        return 400, explain(error)
    if isinstance(error, web.HTTPClientError):
        return error.status, (error.text or error.reason).removeprefix(f"{error.status}: ")
    if isinstance(error, psycopg.Error):
        return 503, f"the desk's database is unavailable: {describe(error)}"
    return {NoSuchCase: 404, Conflict: 409, PaymentsUnavailable: 502}[type(error)], str(error)
