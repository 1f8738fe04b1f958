import asyncio
from base64 import b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from app.access import CALLER, Access

LOCAL = Access("127.0.0.1")
PUBLIC = Access("0.0.0.0", token="the-token", passwords={"analyst": "the-password"})


def ask(access, headers=None, method="GET", path="/cards/1"):
    """Return the status and the text of the answer, which on success is the caller's name."""

    async def name_the_caller(request):
        return web.Response(text=request.get(CALLER, "anyone"))

    async def run():
        application = web.Application(middlewares=[access.guard])
        application.router.add_route("*", "/{path:.*}", name_the_caller)
        async with TestClient(TestServer(application)) as client:
            response = await client.request(method, path, headers=headers)
            return response.status, await response.text()

    return asyncio.run(run())


def basic(pair):
    return {"Authorization": "Basic " + b64encode(pair.encode()).decode()}


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:6066", "[::1]:6066"])
def test_loopback_needs_no_credentials(host):
    assert ask(LOCAL, {"Host": host}) == (200, "local")


@pytest.mark.parametrize("host", ["rebound.example", "localhost.example:6066", "127.0.0.1.example"])
def test_loopback_refuses_a_rebound_name(host):
    assert ask(LOCAL, {"Host": host})[0] == 403


@pytest.mark.parametrize("bind_host", ["0.0.0.0", "::", "", "worker-0"])
def test_another_address_without_credentials_refuses_everybody(bind_host):
    status, text = ask(Access(bind_host), {"Host": "localhost", "Authorization": "Bearer "})

    assert status == 403
    assert "CARDWATCH_API_TOKEN" in text


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/metrics"])
def test_health_and_metrics_are_open(path):
    assert ask(Access("0.0.0.0"), path=path) == (200, "anyone")


def test_credentials_name_the_caller():
    assert ask(PUBLIC, {"Authorization": "Bearer the-token"}) == (200, "api")
    assert ask(PUBLIC, basic("analyst:the-password")) == (200, "analyst")


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer thé-token"}, {"Authorization": "Basic é"}, basic("analyst:no"), basic("nobody:")],
)
def test_wrong_credentials_are_challenged(headers):
    assert ask(PUBLIC, headers)[0] == 401


def test_passwords_are_demanded_on_loopback_too():
    assert ask(Access("127.0.0.1", passwords={"analyst": "the-password"}))[0] == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://localhost:2"}, 200),
        ({}, 200),
    ],
)
def test_only_the_servers_own_pages_may_write(headers, status):
    assert ask(LOCAL, {"Host": "localhost:2", **headers}, "POST")[0] == status
