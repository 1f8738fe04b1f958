"""The API's OpenAPI description, drawn from the models that the handlers use."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.desk.actions import ACTIONS
from app.desk.models import AlertPage, CardSearch, Case, CaseFile, QueueFilter, QueuePage

_CASE_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_ERROR = {
    "description": "400 bad input, 401 or 403 not admitted, 404 no such case, 409 not in the case's present state,"
    " 413 body too large, 502 the payments database refused, 503 the desk's database is down.",
    "content": {
        "application/json": {
            "schema": {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
        }
    },
}


def describe_api() -> dict[str, Any]:
    models: list[type[BaseModel]] = [CaseFile, QueuePage, CardSearch, *(action.form for action in ACTIONS.values())]
    _, schemas = models_json_schema(
        [(model, "serialization") for model in models], ref_template="#/components/schemas/{model}"
    )
    csv = {"text/csv": {"schema": {"type": "string"}}}
    paths = {
        "/api/cases": {"get": _operation("List cases, newest first", _json(QueuePage), _query(QueueFilter))},
        "/api/search": {"post": _operation("List one card's newest 200 cases", _json(QueuePage), body=CardSearch)},
        "/api/cases/{id}": {"get": _operation("Read a case", _json(CaseFile), [_CASE_ID, *_query(AlertPage)])},
        **{
            f"/api/cases/{{id}}/{name}": {"post": _operation(action.summary, _json(Case), [_CASE_ID], action.form)}
            for name, action in ACTIONS.items()
        },
        "/api/labels.csv": {"get": _operation("Export resolutions as txn_id,is_fraud", csv)},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "cardwatch desk", "version": version("cardwatch")},
        "paths": paths,
        "security": [{"token": []}, {"analyst": []}],
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "analyst": {"type": "http", "scheme": "basic"},
            },
        },
    }


def _operation(
    summary: str,
    answer: dict[str, Any],
    parameters: list[dict[str, Any]] | None = None,
    body: type[BaseModel] | None = None,
) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "summary": summary,
        "parameters": parameters or [],
        "responses": {"200": {"description": "Done.", "content": answer}, "default": _ERROR},
    }
    if body:
        required = any(field.is_required() for field in body.model_fields.values())
        operation["requestBody"] = {"required": required, "content": _json(body)}
    return operation


def _json(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}


def _query(model: type[BaseModel]) -> list[dict[str, Any]]:
    fields = model.model_json_schema()["properties"]
    return [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
