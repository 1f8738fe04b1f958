"""The analysts' web console: pages rendered on the server, which a small script keeps fresh."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, get_args

import jinja2
from aiohttp import web

from app.access import CALLER
from app.desk import cases, chart
from app.desk.actions import ACTIONS
from app.desk.api import ACTION
from app.desk.context import CASE, DESK, REFUSALS, explain_refusal, perform, read_case_id
from app.desk.lookup import Card, Profile, WorkerUnavailable, look_up
from app.desk.masking import mask_text
from app.desk.models import MAX_NOTE_CHARACTERS, AlertPage, CardSearch, CaseFile, QueueFilter, RiskLevel, Verdict

AFTERMATH = timedelta(hours=1)  # How far the timeline runs past the newest alert.
UNSAVED_NOTE = web.RequestKey("unsaved_note", str)


def format_money(amount: Decimal | None) -> str:
    return "no amount" if amount is None else f"{amount:,}"


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters["money"] = format_money
templates.globals.update(cases=cases, layout=chart, risk_levels=get_args(RiskLevel), max_note=MAX_NOTE_CHARACTERS)
for _name in templates.list_templates():
    templates.get_template(_name)  # Compiled now, not while the first visitor waits.

routes = web.RouteTableDef()
routes.static("/static", Path(__file__).parent / "static")


@routes.get("/")
async def show_queue(request: web.Request) -> web.Response:
    wanted = QueueFilter.from_form(request.query)
    async with request.app[DESK].pool.connection() as connection:
        page = await cases.read_queue(connection, wanted)
        open_counts = await cases.count_open(connection)
        rules = await cases.list_rules(connection)
    return render(request, "queue.html", wanted=wanted, page=page, open_counts=open_counts, rules=rules)


@routes.post("/search")
async def search(request: web.Request) -> web.Response:
    """A POST, which keeps the card's id out of the URL and the browser's history."""
    card_id = CardSearch.from_form(await _read_form(request)).card_id
    async with request.app[DESK].pool.connection() as connection:
        found = await cases.read_cases_of_card(connection, card_id.strip(), 1)
    if not found:
        raise cases.NoSuchCase("that card has no case")
    raise web.HTTPSeeOther(f"/cases/{found[0].id}")


@routes.get(CASE)
async def show_case(request: web.Request) -> web.Response:
    return await _render_case(request)


@routes.post(CASE + ACTION)
async def act(request: web.Request) -> web.Response:
    action = ACTIONS[request.match_info["action"]]
    # One form serves every button, so it carries more fields than any one action takes.
    fields = {name: value for name, value in (await _read_form(request)).items() if name in action.form.model_fields}
    request[UNSAVED_NOTE] = mask_text(fields.get("note", ""))
    try:
        await perform(request, action, action.form.from_form(fields))
    except REFUSALS as refusal:
        return await _render_case(request, *explain_refusal(refusal))
    raise web.HTTPSeeOther(f"/cases/{read_case_id(request)}")


def render(request: web.Request, template: str, status: int = 200, **values: Any) -> web.Response:
    text = templates.get_template(template).render(
        url=request.rel_url,
        caller=request.get(CALLER),
        note=request.get(UNSAVED_NOTE, ""),
        reader_problem=request.app[DESK].reader.problem,
        **values,
    )
    return web.Response(text=text, status=status, content_type="text/html")


async def _render_case(request: web.Request, status: int = 200, error: str | None = None) -> web.Response:
    desk = request.app[DESK]
    page = AlertPage.from_form(request.query).page
    async with desk.pool.connection() as connection:
        file = await cases.read_file(connection, read_case_id(request), page)
        card_id = await cases.read_card_id(connection, file.case.id)
    if not file.alerts:
        raise web.HTTPNotFound(text="the case has no such page of alerts")

    newest_at = file.alerts[0].verdict.txn_at
    until = newest_at + AFTERMATH if newest_at < datetime.now(UTC) else None
    card, worker_problem = None, None
    try:
        card = await look_up(desk.session, desk.desk_settings.worker_url, desk.settings.api_token, card_id, until)
    except WorkerUnavailable as problem:
        worker_problem = str(problem)
    return render(
        request, "case.html", status, error=error, page=page, worker_problem=worker_problem, **_weigh(file, card)
    )


async def _read_form(request: web.Request) -> dict[str, str]:
    try:
        form = await request.post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="the form is not readable as UTF-8") from None
    # Browsers count a line break as one character and send two.
    return {name: value.replace("\r\n", "\n") for name, value in form.items() if isinstance(value, str)}


def _weigh(file: CaseFile, card: Card | None) -> dict[str, Any]:
    """Set the case's alerts beside what the worker knows of the card."""
    standing = [alert.verdict for alert in file.alerts if not alert.withdrawn_at]
    counted = standing or [alert.verdict for alert in file.alerts]
    timeline: dict[str, Verdict] = {str(verdict.txn_id): verdict for verdict in (standing if card else counted)}
    timeline |= {str(verdict.txn_id): verdict for verdict in (card.transactions if card else [])}
    amounts = [verdict.spend for verdict in counted if verdict.spend is not None and verdict.spend > 0]
    profile = (card and card.profile) or Profile()
    return {
        "file": file,
        "case": file.case,
        "card": card,
        "profile": profile,
        "worst": max(counted, key=lambda verdict: verdict.fraud_score),
        "average": Decimal(f"{sum(amounts) / len(amounts):.2f}") if amounts else None,
        "largest": max(amounts, default=None),
        "countries": sorted({verdict.merchant_country for verdict in counted if verdict.merchant_country}),
        "alerted": {str(verdict.txn_id) for verdict in standing},
        "chart": chart.lay_out(
            list(timeline.values()), {"usual": profile.avg_transaction, "usual maximum": profile.max_transaction}
        ),
    }
