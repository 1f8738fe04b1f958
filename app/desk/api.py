"""The JSON API. A card is addressed by its case, so that no card id is ever in a URL."""

from aiohttp import web
from pydantic import BaseModel

from app.desk import cases
from app.desk.actions import ACTIONS
from app.desk.context import CASE, DESK, perform, read_case_id
from app.desk.models import AlertPage, CardSearch, QueueFilter, QueuePage
from app.desk.openapi import describe_api

ACTION = "/{action:" + "|".join(ACTIONS) + "}"

routes = web.RouteTableDef()


@routes.get("/api/cases")
async def list_cases(request: web.Request) -> web.Response:
    wanted = QueueFilter.from_form(request.query)
    async with request.app[DESK].pool.connection() as connection:
        return _answer(await cases.read_queue(connection, wanted))


@routes.post("/api/search")
async def search(request: web.Request) -> web.Response:
    card_id = CardSearch.model_validate_json(await request.read()).card_id
    async with request.app[DESK].pool.connection() as connection:
        return _answer(QueuePage(cases=await cases.read_cases_of_card(connection, card_id, 200), next_before=None))


@routes.get("/api" + CASE)
async def show_case(request: web.Request) -> web.Response:
    page = AlertPage.from_form(request.query).page
    async with request.app[DESK].pool.connection() as connection:
        return _answer(await cases.read_file(connection, read_case_id(request), page))


@routes.post("/api" + CASE + ACTION)
async def act(request: web.Request) -> web.Response:
    action = ACTIONS[request.match_info["action"]]
    await perform(request, action, action.form.model_validate_json(await request.read() or b"{}"))
    async with request.app[DESK].pool.connection() as connection:
        return _answer(await cases.read_case(connection, read_case_id(request)))


@routes.get("/api/labels.csv")
async def export_labels(request: web.Request) -> web.Response:
    async with request.app[DESK].pool.connection() as connection:
        labels = await cases.export_labels(connection)
    headers = {"Content-Disposition": 'attachment; filename="labels.csv"'}
    return web.Response(body=labels, content_type="text/csv", charset="utf-8", headers=headers)


@routes.get("/api/openapi.json")
async def show_description(request: web.Request) -> web.Response:
    return web.json_response(describe_api())


def _answer(model: BaseModel) -> web.Response:
    return web.json_response(text=model.model_dump_json())
